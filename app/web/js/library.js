// Every picture, newest first, or those that a filter or a concept picks out.

import { LARGEST_PAGE, call, get } from "./api.js";
import { $, button, counted, el, iconButton } from "./dom.js";
import { ask, toast } from "./prompts.js";
import { PAGE, exportButton, joined, showBlank, showFailure, showHeading } from "./screen.js";
import { canAdd, canWrite, libraryUrl, navigate, refreshLists, state } from "./state.js";
import { results } from "./tiles.js";

const STEPS = [
  ["Add pictures", "They are stored and searched on this server alone."],
  ["Show what you want", "Search, then mark a few results right or wrong."],
  ["Get them all", "Export the matches, or save them as a concept that tags new arrivals."],
];

export class Library {
  isSession = false;
  items = [];
  #total = 0;
  #cursor = null;
  #latest = null;

  constructor(filter) {
    this.filter = filter;
  }

  /** The concept, if the filter is that and nothing else. */
  get concept() {
    const url = libraryUrl(this.filter);
    return state.concepts.find(({ name }) => libraryUrl({ concepts: [name] }) === url);
  }

  async reload() {
    try {
      const limit = Math.min(LARGEST_PAGE, Math.max(PAGE, results.reach));
      await this.#load(this.#page(limit), []);
    } catch (error) {
      if (state.view === this) showFailure(error, () => this.reload());
    }
  }

  async more() {
    if (this.#cursor && !this.#latest) await this.#load(this.#page(PAGE, this.#cursor), this.items);
  }

  setFilter(filter) {
    navigate(libraryUrl(filter));
  }

  forget(ids) {
    this.items = this.items.filter(({ id }) => !ids.includes(id));
    this.#total -= ids.length;
    if (this.items.length) this.render(true);
    else return this.reload();
  }

  async allIds() {
    const ids = [];
    for (let cursor; cursor !== null;) {
      const page = await this.#page(LARGEST_PAGE, cursor);
      ids.push(...page.items.map(({ id }) => id));
      cursor = page.next_cursor;
    }
    return ids;
  }

  get count() {
    return this.#total;
  }

  #page(limit, cursor) {
    const filter = this.filter && JSON.stringify(this.filter);
    return get("/v1/images", { limit, cursor, filter, newest_first: true });
  }

  async #load(request, kept) {
    this.#latest = request;
    let page;
    try {
      page = await request;
    } finally {
      if (this.#latest === request) this.#latest = null;
      else page = null;
    }
    if (!page) return;
    this.items = joined(kept, page.items);
    this.#cursor = page.next_cursor;
    if (!kept.length) this.#total = page.total;
    this.render();
  }

  render(animate = false) {
    if (state.view !== this) return;
    const { concept } = this;
    const hint = concept
      ? "new pictures that match are added as they arrive"
      : `${state.stats.words ? "search in words, or " : ""}open one to find more like it`;
    showHeading({
      title: concept?.name ?? "Library",
      summary: [el("b", {}, counted(this.#total, "picture")), this.#total && ` · ${hint}`],
      actions: concept ? conceptActions(concept) : [],
      filter: concept ? null : this.filter,
      selectAll: this.#total && "Select all",
    });
    $("#blank").hidden = true;
    results.show(this.items, { section: () => null, animate });
    if (!this.items.length) showBlank(this.#nothing());
  }

  #nothing() {
    if (this.concept) {
      const text = "Pictures that match will appear here as they are added.";
      return { symbol: "concept", title: "No picture has this concept yet", text };
    }
    if (this.filter) {
      return {
        symbol: "filter",
        title: "No picture passes this filter",
        text: "A picture must meet every condition.",
        actions: [button("Clear the filter", null, () => this.setFilter(null))],
      };
    }
    const empty = { symbol: "picture", bare: true };
    if (state.stats.indexing.active) {
      return {
        ...empty,
        title: "Reading your folders",
        text: "Pictures appear as they are indexed.",
      };
    }
    if (!canAdd()) {
      return {
        ...empty,
        title: "This library is empty",
        text: "Pictures appear as they are added.",
      };
    }
    return {
      ...empty,
      title: "Add pictures to begin",
      text: [
        "Drop files or folders here. To keep a folder in step without copying it, run ",
        el("code", {}, "likethese serve ~/Pictures"),
      ],
      actions: [
        button("Choose pictures", "picture", () => $("#files").click(), { className: "primary" }),
        button("Choose a folder", "folder", () => $("#folder").click()),
      ],
      extra: el(
        "ol",
        { className: "steps" },
        STEPS.map(([step, text]) => el("li", {}, el("b", {}, step), text)),
      ),
    };
  }
}

function conceptActions(concept) {
  const remove = () =>
    ask({
      title: `Delete the concept “${concept.name}”?`,
      text: "Its pictures stay in the library, but will no longer be tagged with it.",
      verb: "Delete",
      danger: true,
      async act() {
        await call("DELETE", `/v1/concepts/${concept.id}`);
        await refreshLists();
        navigate("/");
        toast(`Deleted “${concept.name}”`);
      },
    });
  const refine = { className: "button primary", href: `/sessions/${concept.session_id}` };
  return [
    canWrite() && iconButton("Delete concept", "trash", remove),
    exportButton(`/v1/concepts/${concept.id}/export`, !concept.images),
    canWrite() && el("a", refine, "Refine"),
  ];
}
