// Scrolls the page over content of any height.
//
// Browsers cap an element's height, so taller content is drawn `shift` pixels higher than it lies.
// A jump (a drag of the scrollbar) sets the shift in proportion; a small step leaves it alone, so
// that a wheel or a finger moves the pictures just as far as ever.

// Firefox's cap is 17.9 million pixels, and positions lose precision well before that.
const TALLEST = 6_000_000;
// So far from either end the shift is constant, which lets small steps reach the end exactly.
const MARGIN = 100_000;
const JUMP = 2500;

export class Scroller {
  shift = 0;
  #full = 0;
  #last = 0;

  /** `covered()` is how much of the top of the window is under bars that stay in place. */
  constructor(node, covered) {
    Object.assign(this, { node, covered });
  }

  set height(full) {
    this.#full = full;
    this.node.style.height = `${this.height}px`;
    this.shift = Math.min(this.shift, full - this.height);
  }

  get height() {
    return Math.min(this.#full, TALLEST);
  }

  /** The height in the content of the first line that can be seen. */
  get top() {
    return this.#offset + this.shift;
  }

  set top(y) {
    this.shift = this.#shiftAt(y, this.#full);
    scrollBy(0, y - this.top);
    this.#last = scrollY;
  }

  /** Takes note of a scroll event. False if it only echoes a move made from here. */
  follow() {
    const step = Math.abs(scrollY - this.#last);
    this.#last = scrollY;
    const proportional = this.#shiftAt(this.#offset, this.height);
    const room = Math.max(0, Math.min(this.#offset, this.height - this.#offset));
    if (step > JUMP) this.shift = proportional;
    // Moves the scrollbar back to where it belongs; the content stays as it is.
    else if (Math.abs(this.shift - proportional) > room / 4) this.top = this.#offset + this.shift;
    return step > 0;
  }

  get #offset() {
    return this.covered() - this.node.getBoundingClientRect().top;
  }

  #shiftAt(position, length) {
    const share = Math.max(0, Math.min((position - MARGIN) / (length - 2 * MARGIN), 1));
    return this.#full > TALLEST ? Math.round(share * (this.#full - TALLEST)) : 0;
  }
}
