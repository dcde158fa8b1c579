import { bar, byId, compact, draw, element, whole } from './dom.js';
import { drawGraph } from './graph.js';
import { Rates } from './rates.js';

const POLL_MS = 500;
const rates = new Rates();

const tag = (text, tone) => element('span', { class: 'tag', 'data-tone': tone }, text);
const code = (text) => element('code', {}, text);
const each = (itemOf) => (items) => items.map((item) => element('li', {}, ...itemOf(item)));

const outputItems = each(({ sink, text }) => [tag(sink), code(text)]);
const letterItems = each((letter) => [tag(`${letter.step}: ${letter.code}`, 'bad'), letter.reason, code(letter.text)]);
const hotKeyItems = each(({ step, key, lane, share }) => [
  element('span', { title: `In lane ${lane}` }, tag(step), code(key)),
  bar(share),
  element('span', {}, `${Math.round(share * 100)}%`),
]);

function say(id, tone, text) {
  byId(id).dataset.tone = tone;
  draw(byId(id), text, () => [text]);
}

function show(view) {
  const { totals, lanes } = view;
  rates.add(view.atMs, new Map([['', totals.in], ...lanes.map((lane) => [lane.id, lane.records])]));
  document.title = `${view.name} · Shardline`;
  const texts = {
    name: view.name,
    plan: view.plan,
    'total-rate': compact(rates.of('')),
    'total-in': whole(totals.in),
    'total-out': whole(totals.out),
    'total-dead': whole(totals.dead),
    'total-flight': whole(totals.epochsInFlight),
  };
  for (const [id, text] of Object.entries(texts)) draw(byId(id), text, () => [text]);
  say('verdict', view.verdict.tone, view.verdict.text);
  drawGraph(view.picture, lanes, rates);
  draw(byId('output'), view.output, outputItems);
  draw(byId('dead-letters'), view.deadLetters, letterItems);
  draw(byId('hot-keys'), view.hotKeys, hotKeyItems);
  draw(byId('source'), view.sources, (names) => names.map((name) => element('option', { value: name }, name)));
}

async function ask(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Error('The emulator does not answer. This page goes on when it is back.');
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

async function poll() {
  try {
    show(await (await ask('view')).json());
  } catch (error) {
    say('verdict', 'bad', error.message);
  }
  setTimeout(poll, POLL_MS);
}

byId('send').addEventListener('submit', async (event) => {
  event.preventDefault();
  say('sent', 'good', '');
  const body = JSON.stringify({ source: byId('source').value, text: byId('record').value });
  try {
    await ask('send', { method: 'POST', headers: { 'content-type': 'application/json' }, body });
    say('sent', 'good', 'Sent.');
  } catch (error) {
    say('sent', 'bad', error.message);
  }
});

byId('record').addEventListener('keydown', (event) => {
  if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) byId('send').requestSubmit();
});

poll();
