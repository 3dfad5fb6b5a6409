// The nodes as cells, zone by zone. A zone is one path per reason, so 5,000 nodes are a few dozen elements.

import { $, html, onKeys, onWidthChange, show, svg } from "./dom.js";
import { counted, fits } from "./format.js";

const [SMALLEST_CELL, LARGEST_CELL] = [10, 24];
// Cells are as large as they can be in about this height.
const HEIGHT = 380;

export class Grid {
  #element;
  #zones = [];
  #isShown = () => true;
  #selected = null;
  #cell = 0;
  #columns = 1;

  /** The callbacks get a node, or undefined for none. */
  constructor(element, { onHover, onSelect }) {
    this.#element = element;
    onWidthChange(element, () => this.#draw());
    element.addEventListener("pointermove", (event) => onHover(this.#nodeAt(event), event));
    element.addEventListener("pointerleave", (event) => onHover(undefined, event));
    element.addEventListener("click", (event) => onSelect(this.#nodeAt(event)));
    const move = (to) => () => {
      const nodes = this.#zones.flatMap((zone) => zone.nodes);
      const at = this.#placeOfSelected();
      onSelect(at ? (to(at, nodes) ?? at.node) : nodes[0]);
      this.reveal();
    };
    onKeys(element, {
      ArrowLeft: move(({ node }, nodes) => nodes[nodes.indexOf(node) - 1]),
      ArrowRight: move(({ node }, nodes) => nodes[nodes.indexOf(node) + 1]),
      ArrowUp: move((at) => this.#above(at)),
      ArrowDown: move((at) => this.#below(at)),
      PageUp: move(({ zone }) => this.#zones[zone - 1]?.nodes[0]),
      PageDown: move(({ zone }) => this.#zones[zone + 1]?.nodes[0]),
      Home: move((_, nodes) => nodes[0]),
      End: move((_, nodes) => nodes.at(-1)),
      Escape: () => onSelect(undefined),
    });
  }

  /** Each zone is {title, nodes}. Nodes for which `isShown` is false are dimmed. */
  update(zones, isShown) {
    this.#zones = zones;
    this.#isShown = isShown;
    this.#draw();
  }

  select(name) {
    this.#selected = name;
    const at = this.#placeOfSelected();
    this.#element.querySelectorAll(".ring").forEach((layer, zone) => {
      const [x, y] = at ? this.#corner(at.index) : [];
      const size = this.#cell + 2;
      show(layer, at?.zone === zone && svg("rect", { x: x - 2, y: y - 2, width: size, height: size, rx: 2 }));
    });
  }

  reveal() {
    $(".ring rect", this.#element)?.scrollIntoView({ block: "nearest" });
  }

  #draw() {
    const width = this.#element.clientWidth;
    if (!width) return;
    const total = this.#zones.reduce((sum, zone) => sum + zone.nodes.length, 0);
    const roomy = Math.floor(Math.sqrt((width * HEIGHT) / total));
    this.#cell = Math.min(LARGEST_CELL, Math.max(SMALLEST_CELL, roomy));
    this.#columns = Math.max(1, Math.floor(width / this.#cell));
    show(this.#element, this.#zones.map((zone, index) => this.#zone(zone, index)));
    this.select(this.#selected);
  }

  #zone({ title, nodes }, zone) {
    const size = this.#cell - (this.#cell > 16 ? 3 : 2);
    const [shown, dimmed] = [new Map(), new Map()];
    nodes.forEach((node, index) => {
      const paths = this.#isShown(node) ? shown : dimmed;
      const { mark } = node.reason;
      paths.set(mark, (paths.get(mark) ?? "") + mark.shape(...this.#corner(index), size));
    });
    const layer = (name, paths) =>
      svg("g", { class: name }, [...paths].map(([mark, d]) => svg("path", { class: `mark ${mark.colour}`, d })));
    const left = nodes.filter((node) => node.reason.kind !== "refused");
    const fit = fits(left.length, left.some((node) => ["unasked", "unsure"].includes(node.reason.kind)));
    const height = Math.ceil(nodes.length / this.#columns) * this.#cell;
    return [
      html("h3", {}, html("bdi", {}, title), " ",
        html("span", { class: "muted" }, `${fit} of ${counted(nodes.length, "node")}`)),
      svg("svg", { height, "data-zone": zone, "aria-hidden": true },
        layer("dimmed", dimmed), layer("shown", shown), svg("g", { class: "ring" })),
    ];
  }

  #corner(index) {
    return [(index % this.#columns) * this.#cell, Math.floor(index / this.#columns) * this.#cell];
  }

  #nodeAt({ target, clientX, clientY }) {
    const figure = target.closest("[data-zone]");
    if (!figure) return undefined;
    const { left, top } = figure.getBoundingClientRect();
    const [column, row] = [clientX - left, clientY - top].map((pixels) => Math.floor(pixels / this.#cell));
    const { nodes } = this.#zones[figure.dataset.zone];
    return column >= 0 && column < this.#columns ? nodes[row * this.#columns + column] : undefined;
  }

  #placeOfSelected() {
    for (const [zone, { nodes }] of this.#zones.entries()) {
      const index = nodes.findIndex((node) => node.name === this.#selected);
      if (index >= 0) return { zone, index, node: nodes[index] };
    }
    return null;
  }

  #lastRowStart(nodes) {
    return nodes.length - 1 - ((nodes.length - 1) % this.#columns);
  }

  #above({ zone, index }) {
    if (index >= this.#columns) return this.#zones[zone].nodes[index - this.#columns];
    const nodes = this.#zones[zone - 1]?.nodes;
    return nodes && (nodes[this.#lastRowStart(nodes) + index] ?? nodes.at(-1));
  }

  #below({ zone, index }) {
    const own = this.#zones[zone].nodes;
    if (index < this.#lastRowStart(own)) return own[index + this.#columns] ?? own.at(-1);
    const nodes = this.#zones[zone + 1]?.nodes;
    return nodes && (nodes[index % this.#columns] ?? nodes.at(-1));
  }
}
