// The audit's screen, and what is said of its result there and beside a session.

import { thumbnail } from "../api.js";
import { urlOf } from "../state/address.js";
import {
  finishAudit,
  isFinishing,
  isPicked,
  pickedIds,
  startAudit,
  togglePick,
} from "../state/audit.js";
import { conceptOf } from "../state/facts.js";
import { tidy } from "../state/filter.js";
import { AUDIT_SIZE } from "../state/listings.js";
import { state } from "../state/store.js";
import { button, iconButton, onFirstClick, picture } from "../ui/controls.js";
import { classes, h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { counted, number, phrase, range, shareRange } from "../wording.js";

const ADVICE = {
  teach: () => "Mark more of the suggestions, to teach it what you mean.",
  audit: () => "Judge a few pictures drawn by chance, to learn how many you have missed.",
  audit_more: () => "The ranges are still wide. Check more pictures to narrow them.",
  prune: () => "Many of the matches are wrong. Go through them and mark those.",
  stalled: () =>
    `More marks have stopped helping. Try ${state.stats.words ? "other words or " : ""}another example.`,
  done: () => "You have nearly all of it. There is no need to mark more.",
};

const LAPSES = {
  question: "The words or the filter have changed since the last check.",
  arrivals: "New pictures have arrived since the last check. Only they need checking.",
  departures: "Too many pictures have left the library or the filter since the last check.",
};

/** Why there is no estimate any more, and how much work is left. */
function outlook({ estimate_lapsed, audit_needs, can_change }) {
  const needs = audit_needs && `The check needs about ${counted(audit_needs, "more judgement")}.`;
  return [LAPSES[estimate_lapsed], can_change && needs].filter(Boolean).join(" ");
}

const wantsAudit = ({ advice }) => ["audit", "audit_more"].includes(advice);

function findings({ estimate: { total, recall, precision, judged }, matches, filter }) {
  const line = (before, figure, after) => h("li", {}, before, h("b", {}, figure), after);
  const pictures = total[0] === 1 && total[1] === 1 ? "picture shows" : "pictures show";
  const where = tidy(filter) ? "within this filter" : "in all";
  return [
    h(
      "ul",
      { class: "findings" },
      line("About ", range(total), ` ${pictures} it ${where}.`),
      total[1] && line("You have ", shareRange(recall), " of them."),
      matches && line("", shareRange(precision), " of your matches are right."),
    ),
    h("small", {}, `90% ranges, from ${counted(judged, "picture")} drawn by chance.`),
  ];
}

function auditButton(session, look) {
  const { can_change, audit_pending, estimate, estimate_lapsed } = session;
  const first =
    estimate_lapsed === "arrivals" ? "Check the new pictures" : "Check how complete this is";
  const fresh = estimate ? `Check ${AUDIT_SIZE} more` : first;
  const label = audit_pending ? `Finish the check (${number(audit_pending)} left)` : fresh;
  const properties = {
    class: classes(look, wantsAudit(session) && "primary"),
    "aria-busy": state.busy > 0,
  };
  return can_change && button(label, null, () => state.busy || startAudit(), properties);
}

const advice = ({ can_change, advice: name }) => can_change && ADVICE[name]();

/** For a session's tray. */
export function standing(round) {
  if (!round.estimate && !(round.can_change && round.ranked)) return null;
  return [
    h("h2", {}, "How complete is this?"),
    round.estimate && findings(round),
    advice(round) && h("div", { class: "advice" }, advice(round)),
    outlook(round) && h("div", { class: "outlook" }, outlook(round)),
    auditButton(round, "small"),
  ];
}

export function auditHeading({ session, total }) {
  const name = conceptOf(session.id)?.name ?? phrase(session);
  const progress = `${number(pickedIds().length)} of ${number(total)} chosen as right`;
  return {
    title: name ? `Check “${name}”` : "Check this search",
    summary: total && h("b", {}, progress),
    actions: total && backLink(session, "Back"),
  };
}

const backLink = ({ id }, label, look) =>
  h("a", { class: classes("button", look), href: urlOf({ screen: "session", id }) }, label);

export function auditTools({ total }) {
  const rest = total - pickedIds().length;
  const wrong = rest === total ? `all ${number(rest)}` : `the other ${number(rest)}`;
  const label = rest ? `Mark ${wrong} wrong` : "All are right";
  const properties = { id: "finish-audit", class: "primary", "aria-busy": isFinishing() };
  return (
    total && [
      h("p", {}, "These were drawn by chance. Choose every one that is right."),
      button(label, null, onFirstClick(finishAudit), properties),
    ]
  );
}

/** In place of the pictures, when none is waiting. */
export function auditResult() {
  const { session, isVoid } = state.listing;
  const lacking = session.estimate_lapsed ? "The estimate no longer holds" : "No estimate yet";
  const next = isVoid ? "The pictures must be drawn again." : advice(session);
  return {
    symbol: session.estimate ? "check" : "search",
    title: session.estimate ? "How complete this is" : lacking,
    body: session.estimate && findings(session),
    text: [next, outlook(session)].filter(Boolean).join(" "),
    actions: [
      backLink(session, "Back to the search", !wantsAudit(session) && "primary"),
      auditButton(session),
    ],
  };
}

/** The whole picture, with nothing that tells how it ranks. `open` shows it large. */
export function auditTile(item, { tabindex, open }) {
  const { id, name, width, duration, time } = item;
  const choice = { "aria-pressed": isPicked(id), onclick: () => togglePick(id) };
  return h(
    "div",
    { class: "tile drawn", "data-id": id },
    h(
      "button",
      { class: "open", title: name, tabindex, ...choice },
      picture(width && thumbnail(item, time), width ? "picture" : "code"),
      h("span", { class: "name" }, name),
      h("span", { class: "chosen" }, icon("check")),
    ),
    iconButton("See it large", duration === null ? "enlarge" : "play", open, {
      class: "enlarge",
      tabindex: -1,
    }),
  );
}
