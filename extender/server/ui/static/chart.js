// A line chart over time. The pointer or the arrow keys choose the sample to read out.

import { $, html, onKeys, onWidthChange, show, svg } from "./dom.js";
import { clock } from "./format.js";

const HEIGHT = 112;
const [LEFT, RIGHT, TOP, BOTTOM] = [52, 6, 8, 20];
const SHORTEST_SPAN_SECONDS = 60;

export class Chart {
  #plot;
  #readout;
  #data = null;
  #chosenTime = null;

  constructor(card) {
    this.#plot = $(".chart", card);
    this.#readout = $(".readout", card);
    onWidthChange(this.#plot, () => this.#draw());
    this.#plot.addEventListener("pointermove", (event) => {
      const x = event.clientX - this.#plot.getBoundingClientRect().left;
      const distances = this.#points.map((point) => Math.abs(this.#x(point.time) - x));
      this.#choose(distances.indexOf(Math.min(...distances)));
    });
    for (const type of ["pointerleave", "blur"]) this.#plot.addEventListener(type, () => this.#choose(-1));
    onKeys(this.#plot, {
      ArrowLeft: () => this.#choose(Math.max(0, this.#index - 1)),
      ArrowRight: () => this.#choose(this.#index + 1),
      Home: () => this.#choose(0),
      End: () => this.#choose(-1),
    });
  }

  /**
   * Each of `points` is {time, values, note}, with one value per name in `series`, and `follows`
   * if the sample before it has a point too. `top` is the end of the axis.
   */
  update(data) {
    this.#data = data;
    this.#draw();
  }

  get #points() {
    return this.#data?.points ?? [];
  }

  get #index() {
    const index = this.#points.findIndex((point) => point.time === this.#chosenTime);
    return index < 0 ? this.#points.length - 1 : index;
  }

  get #start() {
    return Math.min(this.#data.start, this.#data.end - SHORTEST_SPAN_SECONDS);
  }

  #choose(index) {
    this.#chosenTime = this.#points[index]?.time ?? null;
    this.#draw();
  }

  #x(time) {
    const share = (time - this.#start) / (this.#data.end - this.#start);
    return LEFT + share * (this.#plot.clientWidth - LEFT - RIGHT);
  }

  #y(value) {
    return TOP + (1 - value / this.#data.top) * (HEIGHT - TOP - BOTTOM);
  }

  #draw() {
    if (!this.#data || !this.#plot.clientWidth) return;
    const { series, format, empty } = this.#data;
    const point = this.#points[this.#index];
    show(
      this.#readout,
      point && series.map((name, line) =>
        html("span", {}, name && html("span", { class: `key line-${line}` }, `${name} `),
          html("strong", {}, format(point.values[line])), " ")),
      point && html("span", { class: "muted" }, `${point.note} at ${clock(point.time)}`),
    );
    show(this.#plot, point ? this.#figure(point) : html("p", { class: "empty" }, empty));
    this.#plot.ariaValueMax = Math.max(0, this.#points.length - 1);
    this.#plot.ariaValueNow = Math.max(0, this.#index);
    this.#plot.ariaValueText = this.#readout.textContent || empty;
  }

  #figure(point) {
    const { series, top, format, end } = this.#data;
    const x = this.#x(point.time);
    const times = [[this.#start, "start"], [(this.#start + end) / 2, "middle"], [end, "end"]];
    return svg(
      "svg",
      { height: HEIGHT },
      [0, top / 2, top].map((value) => [
        svg("path", { class: "grid", d: `M${LEFT} ${Math.round(this.#y(value)) + 0.5}H${this.#x(end)}` }),
        svg("text", { x: LEFT - 8, y: this.#y(value) + 4, "text-anchor": "end" }, format(value)),
      ]),
      times.map(([time, anchor]) =>
        svg("text", { x: this.#x(time), y: HEIGHT - 3, "text-anchor": anchor }, clock(time))),
      this.#chosenTime !== null && svg("path", { class: "cursor", d: `M${x} ${TOP}V${HEIGHT - BOTTOM}` }),
      series.map((_, line) => [
        svg("path", { class: `line line-${line}`, d: this.#line(line) }),
        svg("circle", { class: `line-${line}`, cx: x, cy: this.#y(point.values[line]), r: 3.5 }),
      ]),
    );
  }

  /** A time without calls is a gap, and a lone sample a dot. */
  #line(line) {
    return this.#points
      .map(({ time, values, follows }) => {
        const at = `${this.#x(time).toFixed(1)} ${this.#y(values[line]).toFixed(1)}`;
        return follows ? `L${at}` : `M${at}h0`;
      })
      .join("");
  }
}
