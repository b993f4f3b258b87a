// Where each cell of a grid lies. It is arithmetic, so a million cells cost no more than ten.

export const HEADING_HEIGHT = 44;

export class Layout {
  /**
   * `sections` are `{start, label}`, each beginning a new row, under a heading if it has a label.
   * Cells are at least `least` wide, and square with a `foot` below, unless `rowHeight` is given.
   */
  constructor({ total, sections, width, least, gap, foot, rowHeight }) {
    this.total = total;
    this.columns = Math.max(1, Math.floor((width + gap) / (least + gap)));
    this.across = (width + gap) / this.columns;
    this.cellWidth = Math.floor(this.across - gap);
    this.cellHeight = rowHeight || this.cellWidth + foot;
    this.down = this.cellHeight + gap;
    this.height = 0;
    this.sections = sections.map(({ start, label }, position) => {
      const end = sections[position + 1]?.start ?? total;
      const [top, firstRow] = [this.height, this.height + (label ? HEADING_HEIGHT : 0)];
      this.height = firstRow + Math.ceil((end - start) / this.columns) * this.down;
      return { start, end, label, top, firstRow };
    });
  }

  spot(index) {
    const { start, firstRow } = this.sections.findLast((each) => each.start <= index);
    const [row, column] = [
      Math.floor((index - start) / this.columns),
      (index - start) % this.columns,
    ];
    return { x: Math.round(column * this.across), y: firstRow + row * this.down, column };
  }

  /** The cells `[from, to)` of the row at height `y`, or of the nearest one. */
  rowAt(y) {
    const { start, end, firstRow } = this.sections.findLast(({ top }) => top <= Math.max(y, 0));
    const last = Math.ceil((end - start) / this.columns) - 1;
    const row = Math.max(0, Math.min(Math.floor((y - firstRow) / this.down), last));
    const from = start + row * this.columns;
    return [from, Math.min(from + this.columns, end)];
  }

  /** The nearest cell in the row below (1) or above (-1). */
  neighbour(index, direction) {
    const { y, column } = this.spot(index);
    const [from, to] = this.rowAt(y);
    const beyond = direction > 0 ? to : from - 1;
    if (beyond < 0 || beyond >= this.total) return index;
    const [first, end] = this.rowAt(this.spot(beyond).y);
    return Math.min(first + column, end - 1);
  }
}
