const RANKS = "2 3 4 5 6 7 8 9 10 J Q K A".split(" ");
const SYMBOLS = ["♣\ufe0e", "♦\ufe0e", "♥\ufe0e", "♠\ufe0e"];  // the selector keeps off emoji
const SUITS = ["clubs", "diamonds", "hearts", "spades"];
const DECK = 52;
const KNOCK = 56;
const byId = id => document.getElementById(id);
const slider = byId("slider");
const hands = byId("hands");
const mistakeAt = steps.findIndex(step => step.mistake);

// Drawing

// Strings go in as text nodes, never as markup: players' names are not to be trusted.
function make(tag, classes, ...children) {
  const element = document.createElement(tag);
  element.className = classes;
  element.append(...children);
  return element;
}
const breakable = text => text.split(/(?<=\/)/).flatMap(part => [part, make("wbr", "")]);  // after each slash
const fill = (id, ...children) => byId(id).replaceChildren(...children);
const classes = flags => Object.keys(flags).filter(name => flags[name]).join(" ");
const suitOf = card => Math.floor(card / 13);
const isRed = move => [1, 2].includes(move < DECK ? suitOf(move) : move - DECK);
const label = move => move < DECK ? RANKS[move % 13] + SYMBOLS[suitOf(move)] : SUITS[move - DECK] ?? "knock";
const isShown = seat => hands.value === "all" || hands.value === String(seat);
const moverAt = step => step.scene.seats.findIndex(seat => seat.on_turn);

function card(id, mistake) {
  if (id === KNOCK) return make("div", "card knock", label(id));
  return make("div", classes({card: true, red: isRed(id), worse: id === mistake?.plays, better: id === mistake?.better}),
    make("span", "", RANKS[id % 13]), make("span", "", SYMBOLS[suitOf(id)]));
}

function trickRow({seats, trick_order, trick_is_over}) {
  const plays = trick_order.map(number => make("div", classes({play: true, winning: seats[number].winning}),
    card(seats[number].played), make("small", "number", number)));
  return [make("small", "", trick_is_over ? "last trick" : "this trick"), ...plays];
}

function seatRow(seat, number, mistake) {
  const tricks = seat.out ? "" : `${seat.tricks} trick${seat.tricks === 1 ? "" : "s"}`;
  return make("div", classes({seat: true, turn: seat.on_turn, out: seat.out, winner: seat.note === "winner"}),
    make("div", "who",
      make("small", "number", number),
      make("span", "name", ...breakable(seat.name)),
      make("small", "tricks", [seat.note, tricks].filter(Boolean).join(", "))),
    make("div", classes({played: true, winning: seat.winning}), seat.played === null ? "" : card(seat.played)),
    make("div", "hand", ...seat.hand.map(id => isShown(number) ? card(id, mistake) : make("div", "card back"))));
}

// An adviser's figures are percentages at every step or at none.
const inPercent = adviser => steps.every(({advice}) => !advice.length
  || advice[adviser].are_shares && !advice[adviser].figures.some(([, figure]) => figure < 0 || figure > 1.001));

const FEWEST_DIGITS = 3;
const MOST_DIGITS = 12;  // beyond these, a difference is only rounding

function asPercentage(figure) {
  if (Number.isNaN(figure)) return "NaN";
  return `${(100 * figure).toFixed(figure < 0.9995 ? 1 : 0)}%`;
}

function asScore(figure, digits) {
  if (!Number.isFinite(figure)) return figure.toLocaleString("en");
  const size = Math.abs(figure);
  const wholeDigits = size.toFixed(0).length;
  if (size >= 1e6 || (size > 0 && size < 1e-3)) return figure.toExponential(digits - 2);
  return String(Number(figure.toPrecision(Math.max(digits, wholeDigits))));
}

// With as many digits as it takes for different scores to look different.
function asScores(figures) {
  const written = digits => figures.map(figure => asScore(figure, digits));
  const distinct = digits => new Set(written(digits)).size;
  let digits = FEWEST_DIGITS;
  while (distinct(digits) < distinct(MOST_DIGITS)) digits += 1;
  return written(digits);
}

function adviceRows(advice, asPercent, playedNext) {
  const moves = advice.figures.map(([move]) => move);
  const figures = advice.figures.map(([, figure]) => figure);
  const texts = asPercent ? figures.map(asPercentage) : asScores(figures);
  const known = figures.filter(figure => !Number.isNaN(figure));
  const best = Math.min(...known) < Math.max(...known) ? Math.max(...known) : null;
  const tiles = moves.map((move, n) => {
    const tile = make("div", classes({score: true, best: figures[n] === best, next: move === playedNext}),
      make("b", classes({red: isRed(move)}), label(move)), texts[n]);
    tile.style.setProperty("--share", asPercent && figures[n] ? `${100 * figures[n]}%` : "0%");
    return tile;
  });
  const scores = make("div", "scores", ...tiles);
  const suitsWithStars = moves.filter(move => move >= DECK).map(move => `${label(move)} ★`);
  scores.style.setProperty("--letters", Math.max(...[...texts, ...suitsWithStars].map(text => text.length)));
  return [make("h3", "", make("b", "", advice.adviser), `: ${advice.meaning}`), scores];
}

function advicePanel(step) {
  const {advice, played_next} = step;
  if (!advice.length) return [];
  if (!isShown(moverAt(step))) return [make("small", "", "The advice is hidden, as it would give the hand away.")];
  const rows = advice.flatMap((one, adviser) => adviceRows(one, inPercent(adviser), played_next));
  const legend = [];
  if (rows.some(row => row.querySelector(".best"))) legend.push("★ is rated best.");
  if (played_next !== null) legend.push(`Outlined: ${label(played_next)}, the move that was played.`);
  return [...rows, make("small", "legend", legend.join(" "))];
}

function mistakePanel(step) {
  const {mistake} = step;
  if (!mistake) return [];
  if (!isShown(moverAt(step))) return [make("small", "", "The mistake is hidden, as it would give the hand away.")];
  const move = (id, kind) => make("b", classes({move: true, [kind]: true, red: isRed(id)}), label(id));
  return [
    make("h2", "", "Mistake", move(mistake.plays, "worse"), "Better", move(mistake.better, "better")),
    ...mistake.story.map(line => make("p", "", ...breakable(line))),
  ];
}

// A phone draws no scroll bars, so a panel that holds more than it shows must say so.
function markOverflow() {
  for (const scroller of document.querySelectorAll(".scroller")) {
    const below = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight;
    const ways = [];
    if (scroller.scrollTop > 2) ways.push("▲ more above");
    if (below > 2) ways.push("▼ more below");
    scroller.nextElementSibling.textContent = ways.join("     ");
  }
}

// Shares the height between the panels, and scrolls each to what matters at this step.
function arrange() {
  for (const line of document.querySelectorAll(".more")) line.textContent = "";  // they take room too
  const seat = document.querySelector(".turn, .winner") ?? document.querySelector(".seat");
  const trickAndSeat = `${byId("trick").offsetHeight + seat.offsetHeight}px + 1.8rem`;
  byId("table").style.setProperty("--least", `calc(${trickAndSeat})`);
  byId("commentary").scrollTop = 0;
  markOverflow();
  for (const selector of [".turn, .winner", "#mistake:not(:empty)", "#notice:not(:empty)"]) {
    document.querySelector(selector)?.scrollIntoView({block: "nearest"});
  }
  markOverflow();
}

function show(index = slider.valueAsNumber, notice = "") {
  slider.value = index;  // which also keeps it in range
  const step = steps[slider.value];
  const {scene} = step;
  const trumps = scene.trump === null ? "to be named" : `${SYMBOLS[scene.trump]} ${SUITS[scene.trump]}`;
  fill("heading", `Round ${scene.round}, trumps ${trumps}`);
  fill("turned-up", scene.turned_up === null ? "" : `${label(scene.turned_up)} turned up. `);
  fill("count", `Move ${step.moves} of ${steps.at(-1).moves}`);
  fill("trick", ...trickRow(scene));
  const labels = make("div", "labels",
    make("small", "played", scene.trick_is_over ? "last trick" : "table"), make("small", "hand", "hand"));
  fill("seats", labels, ...scene.seats.map((seat, number) => seatRow(seat, number, step.mistake)));
  fill("notice", notice);
  fill("story", ...step.story.map(line => make("p", "", ...breakable(line))));
  fill("status", ...breakable(scene.status));
  fill("mistake", ...mistakePanel(step));
  byId("to-mistake").hidden = mistakeAt < 0 || Boolean(step.mistake);
  fill("advice", ...advicePanel(step));
  arrange();
}

// The address holds the step and the hands on show, as in #move=28&hands=none.

let handsBeforeHiding = "all";

function placeOf(index) {
  const {moves, ends_round} = steps[index];
  if (ends_round) return ["end-of-round", String(ends_round)];
  const isForfeit = index > 0 && steps[index - 1].moves === moves && !steps[index - 1].ends_round;
  return isForfeit ? ["end", "forfeit"] : ["move", String(moves)];
}

function writeAddress() {
  const address = new URLSearchParams([placeOf(slider.valueAsNumber)]);
  if (hands.value !== "all") address.set("hands", hands.value);
  if (hands.value === "none" && handsBeforeHiding !== "all") address.set("hidden", handsBeforeHiding);
  history.replaceState(null, "", `#${address}`);
}

function readAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  const missing = [];
  const isChoice = value => [...hands.options].some(option => option.value === value);
  // A mistake is judged by what its seat could see, so that is how it opens.
  const wanted = address.get("hands") ?? (address.size || mistakeAt < 0 ? "all" : String(moverAt(steps[mistakeAt])));
  if (!isChoice(wanted)) missing.push(`This table has no seat ${wanted}, so the hands are hidden.`);
  hands.value = isChoice(wanted) ? wanted : "none";
  handsBeforeHiding = isChoice(address.get("hidden")) ? address.get("hidden") : "all";
  noteHands();
  for (const key of ["hands", "hidden"]) address.delete(key);
  const places = steps.map((_, index) => placeOf(index));
  const linked = places.findIndex(([key, value]) => address.get(key) === value);
  if (address.size && linked < 0) missing.unshift(`This game has no step “${address}”, so it opens at the start.`);
  show(address.size ? linked : mistakeAt, missing.join(" "));
}

// Controls

function noteHands() {
  if (hands.value !== "none") handsBeforeHiding = hands.value;
}

function toggleHands() {
  hands.value = hands.value === "none" ? handsBeforeHiding : "none";
  show();
}

const goBy = distance => show(slider.valueAsNumber + distance);
const roundAt = index => steps[Math.max(index, 0)].scene.round;
const startOf = round => steps.findIndex(step => step.scene.round === round);
const startOfNext = round => startOf(round + 1) < 0 ? steps.length : startOf(round + 1);
const KEYS = {
  ArrowLeft: () => goBy(-1),
  ArrowRight: () => goBy(1),
  PageUp: () => show(startOf(roundAt(slider.valueAsNumber - 1))),
  PageDown: () => show(startOfNext(roundAt(slider.valueAsNumber))),
  Home: () => show(0),
  End: () => show(steps.length),
  h: toggleHands,
  m: () => { if (mistakeAt >= 0) show(mistakeAt); },
};
addEventListener("keydown", event => {
  const act = KEYS[event.key] ?? KEYS[event.key.toLowerCase()];
  if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  act();
});
byId("round-back").onclick = KEYS.PageUp;
byId("back").onclick = KEYS.ArrowLeft;
byId("next").onclick = KEYS.ArrowRight;
byId("round-next").onclick = KEYS.PageDown;
byId("to-mistake").onclick = KEYS.m;
slider.oninput = hands.onchange = () => { noteHands(); show(); };
addEventListener("scroll", markOverflow, true);
addEventListener("resize", arrange);
// Browsers limit how often the address may change, so a held key or a drag writes it only once.
for (const type of ["keyup", "click", "change"]) addEventListener(type, writeAddress);
addEventListener("hashchange", readAddress);
readAddress();
