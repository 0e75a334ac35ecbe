// The progress view: films of the agent, the curves, the labellers, and what to do next.

import { get, oneAtATime, post } from "./api.js";
import { drawChart, short } from "./chart.js";
import { $, counted, element, number, percent, say, whenChanged } from "./dom.js";
import * as outbox from "./outbox.js";
import { drawFrame, Player } from "./player.js";
import { notify, onUpdate, state, update } from "./state.js";
import { hasClosed } from "./status.js";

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

export const refresh = oneAtATime(async () => {
  const { run, step, phase, revision, episode, first_episode: first, has_labels: hasLabels } = state.status;
  const figures = [run, step, phase, revision].join(), loaded = [first, episode].join();
  if (figures !== loadedFigures) {
    const [curves, people] = await Promise.all([get("api/curves"), hasLabels ? get("api/people") : { people: [] }]);
    update({ curves: curves.points, people: people.people });
    loadedFigures = figures;
  }
  if (loaded !== state.films.loaded) {
    update({ films: { first: state.films.first ?? (await getFilm("api/first_episode")), latest: await getFilm("api/episode"), loaded } });
  }
});

function drawFilm(canvas, film, index) {
  canvas.hidden = !film;
  if (!film) return;
  const { images, rewards, sheet_frames: perSheet, columns } = film, at = Math.min(index, rewards.length - 1);
  const sheet = Math.floor(at / perSheet), frames = Math.min(perSheet, rewards.length - sheet * perSheet);
  if (images[sheet].width) drawFrame(canvas, images[sheet], frames, columns, at % perSheet);
}

const play = whenChanged((first, latest, isFinal) => {
  const main = latest ?? first;
  $("episode").hidden = !main;
  $("episode-waiting").hidden = Boolean(latest);
  $("episode-rewards").hidden = !latest;
  say($("episode-about"), isFinal ? "Final agent" : latest ? `At step ${number(latest.step)}` : "Your agent");
  if (!main) return player.show(null);
  const putCursor = drawChart($("episode-chart"), main.rewards.map((reward, index) => [(index + 1) / main.fps, reward]), short, "s");
  const draw = (index) => {
    drawFilm($("first-canvas"), first, index);
    drawFilm($("episode-canvas"), latest, index);
    putCursor((index + 1) / main.fps);
    say($("episode-reward"), `${main.predicted ? "Predicted" : "True"} reward: ${main.rewards[index].toFixed(3)}`);
  };
  player.show({ frames: main.rewards.length, fps: main.fps, draw });
});

function accuracy({ held_out: [right, all], learns_reward: learns, goal_changed: changed }) {
  if (!learns) return "";
  const aside = changed ? " Your labels from before you changed the goal are kept, but no longer trained on." : "";
  if (all < FEWEST_SCORED) return `There are not yet enough held-out labels to say how well the reward predicts them.${aside}`;
  return `The reward picks the preferred clip in ${percent(right / all)} of ${number(all)} labels that were held out from its training; chance would get 50%.${aside}`;
}

// Until two episodes have ended, a card shows its figure for each step instead.
const drawCurves = whenChanged((points) => {
  const lineOf = (name) => points.filter((point) => name in point).map((point) => [point.step, point[name]]);
  for (const card of document.querySelectorAll("[data-curve]")) {
    const { curve, instead } = card.dataset, format = "percent" in card.dataset ? percent : short;
    const perStep = Boolean(instead) && lineOf(curve).length < 2, line = lineOf(perStep ? instead : curve);
    card.hidden = !line.length;
    card.classList.toggle("per-step", perStep);
    drawChart(card.querySelector(".chart"), line, format);
    say(card.querySelector("output"), line.length ? format(line.at(-1)[1]) : "");
  }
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
  drawCurves(state.curves);
  drawPeople(state.people);
  play(films.first, films.latest, status?.phase === "finished" && films.latest?.step === status.step);
  if (!status) return;
  $("films").hidden = !status.films;
  $("no-episode").hidden = !$("episode").hidden;
  say($("no-episode"), online ? "The untrained agent is filmed once the first clips exist." : "The films cannot be shown while the run is not answering.");
  say($("accuracy"), accuracy(status));

  const isIdle = status.phase === "finished" || (status.phase === "training" && status.labels >= status.labels_due);
  $("more").hidden = !(online && status.teaches_more && isIdle);
  $("catch-up").hidden = !(status.lingers && status.untrained_on > 0);
  say($("catch-up"), `Train on ${counted(status.untrained_on, "change")}`);
  $("done").hidden = !status.lingers || hasClosed();
  $("done").disabled = outbox.unsentHere().length > 0;
  $("decide").hidden = $("more").hidden && $("done").hidden;
  suggestCount(status.suggested_labels);
  $("get-film").hidden = !(online && status.episode);
  $("get-labels").hidden = !(online && status.has_labels);
  say($("folder"), status.folder);
  drawCommands(JSON.stringify(status.commands));
});

const attempt = (job) => job.catch((error) => notify(`That did not work. ${error.message}`));
$("more").onsubmit = (event) => {
  event.preventDefault();
  attempt(post("api/more", { labels: $("more-count").valueAsNumber }).then(() => (location.hash = "#label")));
};
$("catch-up").onclick = () => attempt(post("api/more", { labels: 0 }));
$("done").onclick = () => attempt(post("api/done", {}).then(() => update({ status: { ...state.status, phase: "finished", lingers: false } })));
