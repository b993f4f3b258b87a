// The tags and folders that exist. `kind` is "tags" or "folders".

import { Problem, get } from "../api.js";

/** Those that contain `text`, whatever its case, commonest first. */
export async function findFacets(kind, text) {
  const facets = await get("/v1/facets", { match: text || null });
  return facets[kind].sort((a, b) => b.images - a.images);
}

/** As the library spells a tag that is known to exist. */
export async function spellingOf(tag) {
  const isSame = ({ name }) => name.toLowerCase() === tag.toLowerCase();
  return (await findFacets("tags", tag)).find(isSame)?.name ?? tag;
}

/** The path as far as the folder that `typed` names: Holiday/Italy of Holiday/Italy/Rome. */
function upToFolder(path, typed) {
  const name = typed.replace(/\/+$/, "").toLowerCase();
  const start = `/${path}/`.toLowerCase().indexOf(`/${name}/`);
  return start < 0 ? null : path.slice(0, start + name.length);
}

/** The one tag or folder that `typed` can mean: Tuscany for "tuscany". */
export async function resolveFacet(kind, typed) {
  const filter = kind === "tags" ? { tags: [typed] } : { folder: typed };
  const { total } = await get("/v1/images", { filter, limit: 1 });
  if (total) return kind === "tags" ? spellingOf(typed) : typed;
  const names = (await findFacets(kind, typed.replace(/(.)\/+$/, "$1"))).map(({ name }) => name);
  const whole = kind === "folders" ? names.flatMap((name) => upToFolder(name, typed) ?? []) : [];
  const candidates = [...new Set(whole.length ? whole : names)];
  if (candidates.length === 1) return candidates[0];
  if (candidates.length) throw new Problem(`Several ${kind} contain “${typed}”. Choose one.`);
  throw new Problem(`No ${kind === "tags" ? "tag" : "folder"} contains “${typed}”.`);
}
