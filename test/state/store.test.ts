import { describe, expect, test } from 'vitest';
import { Random } from '../../examples/random.js';
import { KeyedStore } from '../../state/store.js';
import { seeds } from '../property/compare.js';

const KEYS = ['a', 'b', 'c'];

function open() {
  const store = new KeyedStore();
  return { store, lists: store.lists<[number, number]>('lists'), timers: store.timers('timers') };
}

/** Copies the entries, as storing them would. */
const save = (store: KeyedStore, all: boolean) =>
  [...store.parts].flatMap(([name, part]) => {
    const entries = structuredClone([...part.entries(all)]);
    part.markSaved();
    return entries.map((entry) => ({ name, entry }));
  });

function restored(chain: ReturnType<typeof save>) {
  const opened = open();
  for (const { name, entry } of structuredClone(chain)) opened.store.parts.get(name).restore(entry, undefined);
  for (const part of opened.store.parts.values()) part.markSaved();
  return opened;
}

/** Takes random steps, and now and then goes on from a store that was restored from a snapshot and its deltas. */
function walk(seed: number, step: (opened: ReturnType<typeof open>, random: Random, n: number) => void) {
  const random = new Random(seed);
  let opened = open();
  let chain = [];
  for (let n = 0; n < 3000; n++) {
    step(opened, random, n);
    if (random.int(0, 40) > 0) continue;
    chain = random.int(0, 10) === 0 ? save(opened.store, true) : [...chain, ...save(opened.store, false)];
    if (random.int(0, 2) === 0) opened = restored(chain);
  }
}

describe.each(seeds(4))('seed %i', (seed) => {
  test('lists are plain sorted arrays, through any saves and restores', () => {
    const model = Object.fromEntries(KEYS.map((key) => [key, []]));
    walk(seed, ({ lists }, random, n) => {
      const key = KEYS[random.int(0, 2)];
      const time = Math.floor(n / 20) + random.int(0, 200);
      if (random.int(0, 100) > 0) {
        lists.insert(key, [time, n]);
        model[key] = [...model[key], [time, n]].sort((a, b) => a[0] - b[0]);
      } else {
        const isOld = ([other]) => other < time - 120;
        expect(lists.removeWhile(key, isOld)).toEqual(model[key].filter(isOld));
        model[key] = model[key].filter((item) => !isOld(item));
      }
      const near = lists.get(key)?.between(
        (other) => other < time,
        (other) => other > time + 3,
      );
      expect(near ?? []).toEqual(model[key].filter(([other]) => other >= time && other <= time + 3));
      expect(lists.get(key)?.latest(time - 1)).toEqual(model[key].findLast(([other]) => other < time));
    });
  });

  test('timers fire by time and then by order, through any saves and restores', () => {
    let model = [];
    walk(seed, ({ timers }, random, n) => {
      const clock = Math.floor(n / 10);
      const [key, due] = [KEYS[random.int(0, 2)], clock + random.int(1, 30)];
      const isSet = model.some((timer) => timer.key === key && timer.due === due);
      expect(timers.has(key, due)).toBe(isSet);
      if (isSet) {
        timers.clear(key, due);
        model = model.filter((timer) => timer.key !== key || timer.due !== due);
      } else {
        const order = n % 3 ? [n] : [n, 0.5];
        timers.set(key, due, [...order]);
        model.push({ key, due, order });
      }
      const fired = [];
      for (let taken = timers.takeDue(clock); taken; taken = timers.takeDue(clock)) {
        fired.push(...taken.map(({ key, due, order }) => ({ key, due, order: [...order] })));
      }
      expect(fired).toEqual(model.filter((timer) => timer.due <= clock).sort((a, b) => a.due - b.due));
      model = model.filter((timer) => timer.due > clock);
    });
  });
});
