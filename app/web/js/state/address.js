// URLs, and the routes that they stand for: `{screen, id, filter, show, picture, time}`.

import { withQuery } from "../api.js";

export const SHOWS = {
  ranking: "Everything, best first",
  matches: "Matches, best first",
  newest: "Matches, newest first",
  oldest: "Matches, oldest first",
};

const PATHS = {
  library: "/",
  concept: "/concepts/ID",
  session: "/sessions/ID",
  audit: "/sessions/ID/audit",
  searches: "/sessions",
  themes: "/themes",
  copies: "/duplicates",
  missing: "/missing",
};

/** The screens whose filter is in their URL. */
export const FILTERED = ["library", "themes", "copies"];

export function urlOf({ screen, id, filter, show, picture, time }) {
  const query = { filter, show: show === "ranking" ? null : show, picture };
  if (picture !== undefined) query.time = time;
  return withQuery(PATHS[screen].replace("ID", id), query);
}

/** A URL that cannot be understood gives a route with a `fault`. */
export function routeOf({ pathname, search }) {
  const query = new URLSearchParams(search);
  const [id] = pathname.match(/\d+/) ?? [];
  const screen = Object.keys(PATHS).find((name) => PATHS[name] === pathname.replace(/\d+/, "ID"));
  if (!screen) return { screen: "library", fault: "There is nothing at this address." };
  const route = { screen, id: id ? Number(id) : null };
  if (/^\d+$/.test(query.get("picture"))) route.picture = Number(query.get("picture"));
  if (/^\d+(\.\d+)?$/.test(query.get("time"))) route.time = Number(query.get("time"));
  if (screen === "session") {
    route.show = Object.hasOwn(SHOWS, query.get("show")) ? query.get("show") : "ranking";
  }
  if (!FILTERED.includes(screen) || !query.has("filter")) return route;
  try {
    return { ...route, filter: checked(JSON.parse(query.get("filter"))) };
  } catch {
    return { ...route, fault: "The filter in this link is incomplete." };
  }
}

function checked(filter) {
  const { tags = [], concepts = [] } = filter ?? {};
  if (!Array.isArray(tags) || !Array.isArray(concepts)) throw new TypeError();
  return filter;
}
