// What each word and mark means. Only those that the traces have are listed.

const MARKS = {
  query: ["Query token", "One part of what is asked. They are all there at 0 ms, unless the policy hears them arrive."],
  expand: ["Expansion", "One of this image's tokens pulled the query towards it, before the search began."],
  wake: ["Waking", "The agent's clock starts. Until then it sleeps, and costs nothing."],
  emit: ["Spike", "The agent emits a token. A taller one is more like the query, and grey is a cosine under 0.3."],
  delay: ["Delay", "All that the agent has yet to emit is held back for this long."],
  hasten: ["Hastening", "It is brought forward instead."],
  timer: ["Timer", "The policy asked to act at this time, between tokens."],
  decide: ["Decided", "The coordinator stops listening to the agent, which keeps its score. It has run out of tokens, or is dropped."],
  stop: ["Decision", "The policy stops the whole search. This is its reaction time."],
  look: ["Closer look", "The photo was opened and seen afresh. A dashed box on it shows the region."],
  fixate: ["Fixation", "An explorer's gaze stops for 200 ms. The jump between two is a saccade."],
  find: ["Find", "A filled fixation recognised the target. Each explorer boxes its finds in its own colour."],
  post: ["Note", "An explorer posts to the blackboard, which its team shares."],
};
const TERMS = {
  search: {
    Agent: "A photo, a tile of a long one, or a frame of a video, that takes part in the search. Click its row or its place in the ranking to follow it.",
    Token: "A description of a part of a picture. The gist is that of the whole, and a FOA, or focus of attention, that of one region.",
    Scanpath: "The dots on a picture are its FOAs, numbered as they fired. A greener one is more like the query, and a white box is the latest.",
    Cosine: "How alike two tokens are, from 0 to 1.",
    Policy: "The coordinator's rule for whom to wake, delay and decide, and how to score. The emission, named after it, says when tokens fire.",
    Score: "How well an image fits, from what it has emitted so far. The final leaders have a colour each, and the one that you follow is bold.",
    Ranking: "The agents with the best scores. The tiles or frames of one file merge into one hit. One that is marked “left out” is a counter-example, or shows what was to be kept out.",
    "Cut-off": "The least score of a match. Images below it are pale in the ranking.",
  },
  explore: { Target: "The thing that is sought.", Team: "Explorers that work at once. Each has a number and a colour." },
  fixate: {
    Explorer: "An agent that searches inside one picture. The numbered dot is its gaze.",
    Fovea: "The frame round the gaze, which is all that it sees in detail. Ground that it has seen is tinted.",
  },
  variable: { Variable: "A number that the policy recorded: a line for each agent, or a dashed one for the whole search." },
  always: {
    "Yellow box": "The thing in the query, and at the end the boxes of the answer.",
    "Virtual time": "The agents' own clock, which does not depend on the machine. At 1× a second of it takes a second. A step goes to the next tick in which anything happens.",
  },
};

function key(runs) {
  const has = (kind) => kind === "always" || runs.some((run) => run.task === kind || run.byKind.has(kind));
  const entry = (term, meaning, mark) => html("div", {}, html("dt", {}, mark, term), html("dd", {}, meaning));
  const symbol = (kind) =>
    svg("svg", { width: 22, height: 16, "aria-hidden": true }, svg("path", { class: `mark ${kind}`, d: SHAPES[kind](kind === "delay" ? 3 : 9, 8, 16, kind === "delay" ? 16 : 0.8) }));
  return [
    heading("Key"),
    html("dl", {},
      Object.entries(MARKS).filter(([kind]) => has(kind)).map(([kind, words]) => entry(...words, symbol(kind))),
      Object.entries(TERMS).filter(([kind]) => has(kind)).map(([, terms]) => Object.entries(terms).map((words) => entry(...words)))),
  ];
}
