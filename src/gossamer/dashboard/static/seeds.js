// The box that adds seeds.
import { $, notify } from "./dom.js";
import { count, plural } from "./format.js";
import { post, reporting } from "./requests.js";

const SHOWN_PROBLEMS = 20, form = $("#add");

async function addSeeds() {
  const { added, known, retried, skipped } = await post("seeds", { text: form.seeds.value });
  const isIdle = !["Running", "Paused"].includes($("#state").textContent);
  notify([
    `Added ${plural(added, "seed")}.`,
    known && `${count(known)} known already.`,
    retried && `${plural(retried, "URL")} will be tried again.`,
    (added || retried) && isIdle && "The next run of gossamer crawl fetches them.",
    skipped.length && `Skipped ${count(skipped.length)}:`,
  ].filter(Boolean).join(" "), skipped.slice(0, SHOWN_PROBLEMS));
  if (!skipped.length) form.reset();  // otherwise the text stays, to be corrected
}

form.onsubmit = (event) => {
  event.preventDefault();
  reporting(addSeeds)();
};
form.seeds.onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  form.requestSubmit();
};
