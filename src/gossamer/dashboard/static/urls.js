// The list of the URLs behind a count.
import { $, dim, isInUse, patch, table } from "./dom.js";
import { newestOnly, reporting } from "./requests.js";
import { go, urlLink, view, watch } from "./view.js";

const TITLES = {
  fetched: "Fetched URLs", waiting: "Waiting URLs", failed: "Failed URLs", refused: "Refused URLs",
  skipped: "Links outside the scope or the rules",
};
const ask = newestOnly("urls");
const previous = new Map();  // for the cursor of a page, that of the one before
let next = null;

function showList(answer) {
  const rows = answer.urls.map(({ url, cause, detail, linked_from }) => [
    urlLink(url), detail.includes(cause) ? detail : [cause, detail].filter(Boolean).join(": "),
    linked_from ? urlLink(linked_from) : ""]);
  patch($("#url-list"), [rows.length ? table(["URL", "why", "linked from"], rows) : dim("There are none.")]);
  next = answer.next;
  $("#urls nav").hidden = !next && !view().after;
  $("#earlier").disabled = !view().after;
  $("#later").disabled = !next;
}

export async function loadUrls() {
  const { state, cause, site, after } = view();
  if (($("#urls").hidden = !Object.hasOwn(TITLES, state))) return;
  $("#urls h2 span").textContent = [TITLES[state], site && `on ${site}`, cause && `(${cause})`].filter(Boolean).join(" ");
  await ask({ state, cause, site, after }, showList);
}

export async function refreshUrls() {
  if (!isInUse($("#url-list"))) await loadUrls();
}

watch(["state", "cause", "site", "after"], reporting(async () => {
  next = null;
  $("#url-list").replaceChildren();
  await loadUrls();
  $("#urls").scrollIntoView({ block: "nearest" });
}));
$("#urls h2 button").onclick = () => go({ state: "", cause: "", site: "", after: "" });
$("#earlier").onclick = () => go({ after: previous.get(view().after) ?? "" });
$("#later").onclick = () => {
  if (!next) return;
  previous.set(next, view().after);
  go({ after: next });
};
