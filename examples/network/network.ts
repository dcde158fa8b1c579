// Finds hosts that pass on about as much as they receive, as a relay does: parse, two keys and a join.
import { Pipeline, tumbling } from 'shardline';

const FLOW = /^(\S+ \S+) \S+ ACCEPT src=(\S+) dst=(\S+) bytes=(\d+)$/;

function parse(line: string) {
  if (!line.includes(' ACCEPT ')) return undefined;
  const match = FLOW.exec(line);
  if (!match) throw new Error('not a flow line');
  return { at: match[1], src: match[2], dst: match[3], bytes: Number(match[4]) };
}

const pipeline = new Pipeline('network');
const flows = pipeline.source('firewall', { format: 'text', parse, eventTime: 'at', lateness: '5s' });
const window = tumbling('1m');

const sent = flows.aggregate('sent', { partitionBy: 'src', window, fields: (a) => ({ bytes: a.sum('bytes') }) });
const received = flows.aggregate('received', {
  partitionBy: 'dst',
  window,
  fields: (a) => ({ bytes: a.sum('bytes') }),
});

sent
  .join('both-ways', received, {
    on: { left: 'src', right: 'dst' },
    // Rows of one minute have one time.
    within: '0s',
    combine: (out, into) => ({ host: out.src, minute: out.windowStart, sent: out.bytes, received: into.bytes }),
  })
  .filter('relaying', (host) => host.sent > 1_000_000 && Math.abs(host.sent - host.received) < host.sent / 20)
  .sink('relays');

export default pipeline;
