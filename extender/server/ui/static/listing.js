// A list that the server searches and cuts into pages.

import { get } from "./api.js";
import { $, html, onPress, show } from "./dom.js";
import { count } from "./format.js";

export class Listing {
  rows = [];
  #card;
  #options;
  #offset = 0;

  /** `onChange` is called when the user wants other rows. */
  constructor(card, options) {
    this.#card = card;
    this.#options = options;
    const { onChange, onChoose } = options;
    $("input", card).addEventListener("input", () => {
      this.#offset = 0;
      onChange();
    });
    onPress($(".rows", card), onChoose);
    $(".pager", card).addEventListener("click", ({ target }) => {
      if (target.ariaDisabled !== "false") return;
      this.#offset = Number(target.value);
      onChange();
    });
  }

  async refresh() {
    const [search, wanted] = [this.#search, this.#offset];
    const { rows, total, offset, limit } = await get(this.#options.path, { search, offset: wanted });
    if (search !== this.#search || wanted !== this.#offset) return;
    this.rows = rows;
    this.#offset = offset;
    this.draw();
    show($(".empty", this.#card), !total && (search ? `Nothing matches “${search}”.` : this.#options.empty));
    const turn = (label, to) => html("button", { value: to, "aria-disabled": to < 0 || to >= total }, label);
    show($(".pager", this.#card), total > limit && [
      html("span", { class: "muted" }, `${count(offset + 1)}–${count(offset + rows.length)} of ${count(total)}`),
      turn("Previous", offset - limit),
      turn("Next", offset + limit),
    ]);
  }

  draw() {
    show($(".rows", this.#card), this.rows.map(this.#options.row));
  }

  get #search() {
    return $("input", this.#card).value.trim();
  }
}
