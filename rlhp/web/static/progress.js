// The progress view: films of the agent, the curves, the labellers, and what to do next.

import { get, oneAtATime, post } from "./api.js";
import { drawChart, short } from "./chart.js";
import { $, element, number, percent, say, whenChanged } from "./dom.js";
import * as outbox from "./outbox.js";
import { drawFrame, Player } from "./player.js";
import { endsAt } from "./stage.js";
import { client, notify, onUpdate, state, update } from "./state.js";
import { hasClosed, stillOpen } from "./status.js";
import { showAsCharts } from "./traces.js";
import * as words from "./words.js";

const FEWEST_SCORED = 5;
const player = new Player($("episode-transport"));
let loadedFigures = null;

export const onKey = (key) => player.onKey(key);

async function getFilm(path) {
  const film = await get(path);
  if (!film) return null;
  const images = film.sheets.map((data) => Object.assign(new Image(), { src: `data:image/png;base64,${data}` }));
  await images[0].decode();
  return { ...film, images, sheets: null };
}

export function refresh() {
  loadFigures();
  words.refresh();
}

const loadFigures = oneAtATime(async () => {
  const { run, step, phase, revision, held_out: heldOut, episode, first_episode: first, has_labels: hasLabels } = state.status;
  const figures = [run, step, phase, revision, heldOut].join(), loaded = [first, episode].join();
  if (figures !== loadedFigures) {
    const [curves, people] = await Promise.all([get("api/curves"), hasLabels ? get("api/people") : { people: [] }]);
    update({ curves, people: people.people });
    loadedFigures = figures;
  }
  if (loaded !== state.films.loaded) {
    update({ films: { first: state.films.first ?? (await getFilm("api/first_episode")), latest: await getFilm("api/episode"), loaded } });
  }
});

function showEnding(figure, film, index) {
  const caption = figure.querySelector(".ending"), frames = film?.rewards.length;
  say(caption, film?.ending ? endsAt(film.ending, frames / film.fps) : "");
  caption.dataset.ending = film?.ending ?? "";
  figure.classList.toggle("over", Boolean(film?.ending) && index >= frames - 1);
}

function drawFilm(canvas, film, index) {
  canvas.hidden = !film;
  showEnding(canvas.parentNode, film, index);
  if (!film) return;
  const { images, rewards, sheet_frames: perSheet, columns } = film, at = Math.min(index, rewards.length - 1);
  const sheet = Math.floor(at / perSheet), frames = Math.min(perSheet, rewards.length - sheet * perSheet);
  if (images[sheet].width) drawFrame(canvas, images[sheet], frames, columns, at % perSheet);
}

const play = whenChanged((first, latest) => {
  const main = latest ?? first;
  $("episode").hidden = !main;
  $("episode-waiting").hidden = Boolean(latest);
  $("episode-rewards").hidden = !latest;
  if (showAsCharts($("episode"), main) || !main) return player.show(null);
  const putCursor = drawChart($("episode-chart"), main.rewards.map((reward, index) => [(index + 1) / main.fps, reward]), { unit: "s" });
  const draw = (index) => {
    drawFilm($("first-canvas"), first, index);
    drawFilm($("episode-canvas"), latest, index);
    const at = Math.min(index, main.rewards.length - 1);
    putCursor((at + 1) / main.fps);
    say($("episode-reward"), `${main.predicted ? "Predicted" : "True"} reward: ${main.rewards[at].toFixed(3)}`);
  };
  player.show({ frames: Math.max(main.rewards.length, first?.rewards.length ?? 0), fps: main.fps, draw, ends: Boolean(main.ending) });
});

function aboutFilm(film, { phase, step }) {
  if (!film) return "Your agent";
  if (film.step < step) return `At step ${number(film.step)}; it is now at ${number(step)}`;
  return phase === "finished" ? "Final agent" : `At step ${number(film.step)}`;
}

function accuracy({ held_out: [right, all], learns_reward: learns, goal_changed: changed }) {
  if (!learns) return "";
  const aside = changed ? " Your labels from before you changed the goal are kept, but no longer trained on." : "";
  if (all < FEWEST_SCORED) return `There are not yet enough held-out labels to say how well the reward predicts them.${aside}`;
  return `The reward picks the preferred clip in ${percent(right / all)} of ${number(all)} labels that were held out from its training. Random answers would get 50% to 65%.${aside}`;
}

// The `report` has the cards that rest on the present reward.
const drawCurves = whenChanged(({ cards, sittings }, report) => {
  const all = [...(report?.cards ?? []), ...cards];
  $("sittings").hidden = !(all.length && sittings.length);
  $("cards").replaceChildren(...all.map(({ name, title, text, points, is_share: isShare }) => {
    const format = isShare ? percent : short, chart = element("div", { className: "chart" });
    const heading = element("h2", {}, element("span", {}, title), element("output", {}, format(points.at(-1)[1])));
    const card = element("div", { className: "card" }, heading, element("p", {}, text), chart);
    card.dataset.curve = name;
    drawChart(chart, points, { format, marks: sittings });
    return card;
  }));
});

const drawPeople = whenChanged((people) => {
  const share = ([agreed, all]) => (all ? `${agreed} of ${all}` : "–");
  const cells = (one) => [one.labeller, number(one.labels), one.seconds === null ? "–" : `${one.seconds.toFixed(1)} s`, share(one.others), share(one.self)];
  $("people-card").hidden = !people.length;
  $("people").replaceChildren(...people.map((one) => element("tr", {}, ...cells(one).map((text) => element("td", {}, text)))));
});

const drawCommands = whenChanged((json) => {
  $("commands").replaceChildren(...JSON.parse(json).flatMap(([what, line]) => [element("dt", {}, what), element("dd", {}, element("code", {}, line))]));
});

const suggestCount = whenChanged((count) => ($("more-count").value = count));

onUpdate(() => {
  const { status, films, online } = state;
  drawCurves(state.curves, words.current());
  drawPeople(state.people);
  play(films.first, films.latest, state.features);
  if (!status) return;
  say($("episode-about"), aboutFilm(films.latest, status));
  $("films").hidden = !status.films;
  $("no-episode").hidden = !$("episode").hidden;
  say($("no-episode"), online ? "The untrained agent is filmed once the first clips exist." : "The films cannot be shown while the run is not answering.");
  say($("accuracy"), accuracy(status));

  const isIdle = status.phase === "finished" || (status.phase === "training" && status.labels >= status.labels_due);
  $("more").hidden = !(online && status.teaches_more && isIdle) || status.is_done;
  const planned = status.budget - status.labels;
  say($("more-instead"), planned > 0 && !status.lingers ? `, in place of the ${number(planned)} that are still planned` : "");
  $("catch-up").hidden = !(status.lingers && status.untrained_on > 0);
  $("done").hidden = !status.lingers || hasClosed() || status.is_done;
  $("finished").hidden = !(online && status.is_done);
  say($("others"), stillOpen(status));
  $("done").disabled = outbox.unsentHere().length > 0;
  $("decide").hidden = $("more").hidden && $("done").hidden && $("finished").hidden;
  suggestCount(status.suggested_labels);
  $("get-film").hidden = !(online && status.episode);
  $("get-labels").hidden = !(online && status.has_labels);
  $("save-report").hidden = !(online && status.report === "current");
  say($("folder"), status.folder);
  drawCommands(JSON.stringify(status.commands));
});

// A second press, before the page has heard of the first one's effect, is the same wish.
const attempt = oneAtATime(async (path, body, then) => {
  try {
    await post(path, body);
  } catch (error) {
    return notify(`That did not work. ${error.message}`);
  }
  update({ status: { ...state.status, ...then } });
  if (body.labels) location.hash = "#label";
});
const BEGUN = { phase: "gathering", lingers: false };
$("more").onsubmit = (event) => {
  event.preventDefault();
  const goal = $("new-goal").checked ? { new_goal: $("new-instructions").value } : {};
  attempt("api/more", { labels: $("more-count").valueAsNumber, ...goal }, BEGUN);
  $("new-goal").checked = false;
  askForInstructions();
};
function askForInstructions() {
  $("new-instructions-row").hidden = !$("new-goal").checked;
  $("new-instructions").required = $("new-goal").checked;
}
$("new-goal").onchange = askForInstructions;
$("catch-up").onclick = () => attempt("api/more", { labels: 0 }, BEGUN);
$("done").onclick = () => attempt("api/done", { client }, { is_done: true, busy_visitors: Math.max(0, state.status.busy_visitors - 1) });
$("rejoin").onclick = () => attempt("api/done", { client, done: false }, { is_done: false });
