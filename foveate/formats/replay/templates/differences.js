// What differs between two traces of one case.

const leadersOf = (run, time) => run.ranking(time).slice(0, PLACES).map(({ image }) => run.name(image));

function factsOf(run) {
  const total = (kind) => whole(run.total(kind, run.end));
  if (run.task === "explore") return { "Virtual time": milliseconds(run.end), Fixations: total("fixate"), "Finds accepted": whole(run.hits.length) };
  return {
    "Virtual time": milliseconds(run.end),
    "Agents woken": total("wake"),
    "Tokens heard": total("emit"),
    "First hit": run.hits.length ? run.name(run.hits[0].image) : "none",
  };
}

/** The first time at which the rankings, or the places fixated, are not the same. */
function parting(runs, times) {
  const state = (run, time) =>
    run.task === "explore" ? run.of("fixate").filter((event) => event.time_ms === time).map((event) => event.box) : leadersOf(run, time);
  return times.find((time) => new Set(runs.map((run) => JSON.stringify(state(run, time)))).size > 1);
}

function differences(runs, player) {
  const facts = runs.map(factsOf);
  const rows = Object.keys(facts[0]).map((name) =>
    html("tr", facts[0][name] === facts[1][name] ? {} : { class: "differs" }, html("th", {}, name), facts.map((own) => html("td", {}, own[name]))));
  const [first, second] = runs.map((run) => run.hits.map((hit) => run.name(hit.image)));
  const shared = runs[0].task === "search" ? `They share ${first.filter((name) => second.includes(name)).length} of their first ${counted(first.length, "hit")}. ` : "";
  const [time, what] = [parting(runs, player.steps), runs[0].task === "explore" ? "fixations" : "leaders"];
  const when = time === undefined ? [`Their ${what} are the same throughout.`]
    : [`Their ${what} first differ at `, html("button", { onclick: () => player.seek(time) }, milliseconds(time))];
  const question = (run) => JSON.stringify([run.task, run.text, run.box, run.images[run.example]?.name]);
  return [
    heading("What differs"),
    question(runs[0]) !== question(runs[1]) && html("p", { class: "thinned" }, "These two were not asked the same thing."),
    html("table", {}, html("thead", {}, html("tr", {}, html("td"), runs.map((run) => html("th", {}, run.label)))), html("tbody", {}, rows)),
    html("p", {}, shared, when),
  ].filter(Boolean);
}
