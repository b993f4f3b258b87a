// Beside a session's results: what it asks about, and what it has been told.

import { get } from "./api.js";
import { $, chip, el, icon, iconButton, number, picture, refill } from "./dom.js";
import { pickExample } from "./searches.js";
import { state, takesPictures } from "./state.js";
import { suggestions } from "./tiles.js";
import { openViewer } from "./viewer.js";

const narrow = matchMedia("(width < 860px)");

export function showTray(session, animate) {
  const { round } = session;
  const words = $("#session-words input");
  $("#tray").hidden = false;
  $("#suggested").hidden = !round.suggestions.length;
  suggestions.show(round.suggestions.slice(0, narrow.matches ? 3 : 4), { animate });
  $("#undo").disabled = !round.round;
  $("#undo").onclick = () => session.undo();
  $("#session-words").hidden = !state.stats.words;
  if (document.activeElement !== words) words.value = round.text ?? "";
  $("#session-words").onsubmit = (event) => {
    event.preventDefault();
    $("#words").value = words.value.trim();
    return session.alter({ text: words.value.trim() || null });
  };
  refill($("#marks"), group(session, true), group(session, false), reasons(round.top_bits));
}

function group(session, positive) {
  const name = positive ? "Right" : "Wrong";
  const marks = session.round.marks.filter((mark) => mark.positive === positive).reverse();
  const add = `Add a ${name.toLowerCase()} example from a file`;
  return el(
    "div",
    {
      className: `examples ${name.toLowerCase()}`,
      role: "group",
      "aria-label": `${name} examples`,
    },
    el("h3", {}, icon(positive ? "check" : "cross"), name, el("small", {}, number(marks.length))),
    el(
      "div",
      {},
      takesPictures() && iconButton(add, "plus", () => pickExample(positive), { className: "add" }),
      marks.map((mark) => example(session, mark)),
    ),
  );
}

function example(session, mark) {
  const open = async () => openViewer(await get(`/v1/images/${mark.image_id}`));
  const remove = () => session.feedback({ forget_marks: [mark.id] });
  const shown = picture(takesPictures() && mark.thumbnail, takesPictures() ? "picture" : "code");
  return el(
    "span",
    { className: "example" },
    mark.image_id === null
      ? el("span", { className: "open" }, shown)
      : el("button", { className: "open", "aria-label": "Open example", onclick: open }, shown),
    iconButton("Remove example", "cross", remove, { className: "remove" }),
  );
}

/** Descriptors such as classemes have named bits, which say what the classifier looks for. */
function reasons(bits) {
  const names = bits.filter(({ weight }) => weight > 0).map(({ name }) => chip(name));
  const list = el("div", { className: "chips" }, names);
  return names.length && el("div", { className: "reasons" }, el("h3", {}, "Looks for"), list);
}
