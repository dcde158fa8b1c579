import type { KeyId } from '../keys.js';
import { byOrder, countBefore, type Order } from '../order.js';
import type { Step } from '../step.js';
import { Agenda } from './agenda.js';
import type { Operator, Outlet } from './operator.js';
import { Table } from './table.js';
import { movedInputs, Totals } from './totals.js';

interface Session {
  start: number;
  end: number;
  order: Order;
  totals: unknown[];
  /** What each record added. Aggregates take records in arrival order, so joined sessions are added up again. */
  log: { order: Order; inputs: readonly unknown[] }[];
}

/** A key's cell is its open sessions, which never overlap, by start. */
export function sessionWindows(step: Step<'aggregate'>, gapMs: number, outlet: Outlet): Operator {
  const fields = new Totals(step, outlet);
  const table = new Table<Session[]>();
  const cells = table.part();
  // A session is entered once, and again only if it has grown by the time that comes.
  let agenda = new Agenda<{ id: KeyId; session: Session }>();

  function joined(sessions: Session[]): Session {
    const log = sessions.flatMap((session) => session.log).sort(byOrder);
    const totals = fields.merge(sessions, log);
    const { order } = sessions.toSorted(byOrder)[0];
    return { start: sessions[0].start, end: sessions[sessions.length - 1].end, order, totals, log };
  }

  function close(id: KeyId, session: Session, due: number): void {
    const sessions = cells.get(id);
    if (sessions?.[0] !== session) return;
    if (sessions.length === 1) cells.delete(id);
    else sessions.shift();
    table.touch(id);
    outlet.firing(due, session.order);
    fields.emit(id, session.totals, due - 1, session.start, due);
  }

  return {
    table,
    onRecord(item) {
      const { value, time } = item;
      const id = outlet.keyOf(value);
      const sessions = cells.get(id) ?? [];
      const last = sessions[sessions.length - 1];
      const isInLast = sessions.length > 0 && time >= last.start && time < last.end;
      const from = isInLast ? sessions.length - 1 : countBefore(sessions, (session) => session.end <= time);
      const overlaps = isInLast ? 1 : countBefore(sessions, (session) => session.start < time + gapMs) - from;
      if (overlaps === 0 && time + gapMs <= outlet.clock) return outlet.late(item);

      const inputs = fields.inputsOf(value);
      let session = sessions[from];
      if (overlaps === 0) session = { start: time, end: time, order: outlet.stamp(), totals: fields.start(), log: [] };
      else if (overlaps > 1) session = joined(sessions.slice(from, from + overlaps));
      table.touch(id);
      fields.add(session.totals, inputs);
      if (!fields.onlyCounts) session.log.push({ order: outlet.stamp(), inputs: inputs.slice() });
      session.start = Math.min(session.start, time);
      session.end = Math.max(session.end, time + gapMs);
      if (overlaps === 1) return;
      cells.set(id, sessions);
      sessions.splice(from, overlaps, session);
      agenda.add(session.end, { id, session });
    },
    advance() {
      while (agenda.next <= outlet.clock) {
        const due = agenda.next;
        for (const entry of agenda.take().sort((a, b) => byOrder(a.session, b.session))) {
          if (entry.session.end > due) agenda.add(entry.session.end, entry);
          else close(entry.id, entry.session, due);
        }
      }
    },
    migrate: (sessions: Session[], moves) =>
      sessions.map(({ totals, log, ...session }) => ({
        ...session,
        totals: fields.migrate(totals, moves),
        log: fields.onlyCounts ? [] : log.map(({ order, inputs }) => ({ order, inputs: movedInputs(inputs, moves) })),
      })),
    reindex() {
      agenda = new Agenda();
      for (const [id, sessions] of cells) for (const session of sessions) agenda.add(session.end, { id, session });
    },
  };
}
