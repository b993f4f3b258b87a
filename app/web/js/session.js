// A search that the user teaches. Every mark is saved and ranks the pictures again at once.

import { LARGEST_PAGE, call, get } from "./api.js";
import { $, button, counted, el, iconButton, number } from "./dom.js";
import { tidy } from "./filters.js";
import { ask, toast } from "./prompts.js";
import { PAGE, exportButton, joined, showBlank, showFailure, showHeading } from "./screen.js";
import { examplesForm } from "./searches.js";
import { clearSelection, selected } from "./selection.js";
import { canWrite, emit, navigate, refreshLists, state } from "./state.js";
import { results, suggestions } from "./tiles.js";
import { showTray } from "./tray.js";

const month = new Intl.DateTimeFormat("en", { month: "long", year: "numeric" });
const byCutOff = (item) => (item.match ? "Likely matches" : "Below the cut-off");
const nearest = () => "Nearest pictures: mark a few that are right";
const byMonth = (item) =>
  (item.month ??= item.taken_at ? month.format(new Date(item.taken_at)) : "No date taken");
const SECTIONS = { ranking: byCutOff, matches: () => null, newest: byMonth, oldest: byMonth };

export class Session {
  isSession = true;
  items = [];
  round = null;
  #next = null;
  #queue = Promise.resolve();
  #waiting = 0;
  /** Judgements that are on screen but not yet answered. */
  #pending = new Map();
  #verdicts = new Map();

  constructor(id, show) {
    this.path = `/v1/sessions/${id}`;
    this.show = Object.hasOwn(SECTIONS, show) ? show : "ranking";
  }

  get filter() {
    return tidy(this.round?.filter);
  }

  get count() {
    return this.round.matches;
  }

  verdict(id) {
    return this.#pending.get(id) ?? this.#verdicts.get(id);
  }

  /** `round` saves a request when the caller has the first page already. */
  async reload(round) {
    try {
      await this.#change(() => round);
    } catch (error) {
      if (state.view === this) showFailure(error, () => this.reload());
    }
  }

  more() {
    if (this.#next === null || this.#waiting) return this.#queue;
    return this.#inTurn(async () => {
      await this.#append();
      return () => this.#showItems(false);
    });
  }

  forget() {
    return this.reload();
  }

  async allIds() {
    return (await get(`${this.path}/matches`)).ids;
  }

  setShow(show) {
    this.show = show;
    history.replaceState(null, "", show === "ranking" ? location.pathname : `?show=${show}`);
    return this.#fromTheTop(() => null);
  }

  setFilter(filter) {
    return this.alter({ filter });
  }

  alter(fields) {
    clearSelection();
    return this.#fromTheTop((limit) => call("PATCH", this.path, { ...fields, limit }));
  }

  feedback(fields) {
    return this.#change((limit) => call("POST", `${this.path}/feedback`, { ...fields, limit }));
  }

  async judge(ids, positive) {
    for (const id of ids) this.#pending.set(id, positive);
    const repaint = () => [results, suggestions].forEach((grid) => grid.repaint());
    repaint();
    try {
      await this.feedback({ [positive ? "positives" : "negatives"]: ids });
    } finally {
      for (const id of ids) this.#pending.delete(id);
      repaint();
    }
  }

  async judgeSelection(positive) {
    await this.judge([...selected], positive);
    clearSelection();
  }

  /** Gives the verdict, or withdraws it if it has been given. */
  toggleVerdict(id, positive) {
    if (this.#pending.get(id) === positive) return this.#queue;
    if (this.verdict(id) === positive) return this.feedback({ forget: [id] });
    return this.judge([id], positive);
  }

  addExamples(files, positive, box) {
    return this.#change((limit) =>
      call("POST", `${this.path}/feedback/upload`, examplesForm(files, positive, box, limit)),
    );
  }

  undo() {
    const undo = (limit) => call("POST", `${this.path}/undo?limit=${limit}`);
    return this.#change((limit) => this.round.round && undo(limit));
  }

  #fromTheTop(request) {
    scrollTo(0, 0);
    results.active = 0;
    return this.#change(request);
  }

  /** Requests go one at a time, so that replies cannot overtake each other. */
  #inTurn(work) {
    this.#waiting += 1;
    const done = this.#queue
      .then(work)
      .finally(() => (this.#waiting -= 1))
      .then((show) => state.view === this && show());
    this.#queue = done.catch(() => {});
    return done;
  }

  /** Makes a change, then shows the new ranking as far down as the user has scrolled. */
  #change(request) {
    return this.#inTurn(async () => {
      const wanted = Math.max(PAGE, results.reach);
      const limit = Math.min(LARGEST_PAGE, wanted);
      let round = await request(limit);
      if (!round || this.show !== "ranking")
        round = await get(this.path, { limit, show: this.show });
      const animate = this.round !== null;
      this.round = round;
      this.items = round.results;
      this.#next = round.next_offset;
      const judged = round.marks.filter((mark) => mark.whole);
      this.#verdicts = new Map(judged.map((mark) => [mark.image_id, mark.positive]));
      while (this.#next !== null && this.#next < wanted) await this.#append(LARGEST_PAGE);
      return () => this.render(animate);
    });
  }

  async #append(limit = PAGE) {
    const page = await get(this.path, { limit, offset: this.#next, show: this.show });
    this.items = joined(this.items, page.results);
    this.#next = page.next_offset;
  }

  #showItems(animate) {
    const unsure = this.show === "ranking" && !this.round.matches;
    results.show(this.items, { section: unsure ? nearest : SECTIONS[this.show], animate });
  }

  render(animate = false) {
    const { round } = this;
    if (!round) return;
    const { encode, train, scan, total } = round.timings_ms;
    const steps = `Encode ${time(encode)}, train ${time(train)}, scan ${time(scan)}`;
    const matches = counted(round.matches, "match", "matches");
    showHeading({
      title: round.concepts[0]?.name ?? (round.text ? `“${round.text}”` : "Pictures like these"),
      summary: [
        el("b", {}, round.matches ? `About ${matches}` : "No sure match yet"),
        el("span", { title: steps }, ` · ${number(round.ranked)} ranked in ${time(total)}`),
      ],
      actions: this.#actions(),
      filter: this.filter,
      selectAll: round.matches && "Select matches",
    });
    $("#show").value = this.show;
    $("#fold").ariaPressed = round.fold_duplicates;
    $("#words").value ||= round.text ?? "";
    $("#blank").hidden = $("#refresh").hidden = true;
    showTray(this, animate);
    this.#showItems(animate);
    if (!this.items.length) showBlank(this.#nothing());
    emit("ranked");
  }

  #nothing() {
    const blank = { symbol: "search", title: "Nothing left to rank" };
    if (this.show !== "ranking") {
      const actions = [button("Show everything", null, () => this.setShow("ranking"))];
      const text = "Mark a few of the nearest pictures right to teach it what you mean.";
      return { ...blank, title: "No matches yet", text, actions };
    }
    if (!this.filter) return { ...blank, text: "Every picture in the library has been judged." };
    const actions = [button("Clear the filter", null, () => this.setFilter(null))];
    return { ...blank, text: "No unjudged picture passes this filter.", actions };
  }

  #actions() {
    const [concept] = this.round.concepts;
    const primary = { className: "primary" };
    let save = button("Save as concept", "concept", () => this.#askToSave(), primary);
    if (concept) {
      const update = () => this.#save(concept.name);
      const changed = new Date(this.round.updated_at) > new Date(concept.saved_at);
      save = changed
        ? button("Save changes", "concept", update, primary)
        : button("Saved", "check", update, { title: "Save again" });
    }
    return [
      !concept && iconButton("Delete search", "trash", () => this.#askToDelete()),
      exportButton(`${this.path}/export`, !this.round.matches),
      canWrite() && save,
    ];
  }

  #askToSave() {
    ask({
      title: "Save as a concept",
      text: "It tags every match now, and matching pictures that arrive later.",
      input: { label: "Name", properties: { value: this.round.text ?? "" } },
      verb: "Save",
      act: (name) => this.#save(name),
    });
  }

  async #save(name) {
    await this.#queue;
    const concept = await call("POST", "/v1/concepts", { name, session_id: this.round.id });
    await Promise.all([refreshLists(), this.reload()]);
    toast(`Saved “${concept.name}” with ${counted(concept.images, "picture")}`);
  }

  #askToDelete() {
    ask({
      title: "Delete this search?",
      text: "Its examples and marks are forgotten. No picture leaves the library.",
      verb: "Delete",
      danger: true,
      act: async () => {
        await call("DELETE", this.path);
        navigate("/");
      },
    });
  }
}

function time(ms) {
  return ms >= 1000 ? `${(ms / 1000).toFixed(1)} s` : `${ms.toFixed(ms < 10 ? 1 : 0)} ms`;
}
