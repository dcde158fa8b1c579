// A pattern per author, with timers: a complaint, then no praise within ten minutes.
import { type Context, Pipeline } from 'shardline';

interface Post {
  ts: number;
  author: string;
  text: string;
}
interface Waiting {
  since: number | null;
  complaints: string[];
}
interface FollowUp {
  author: string;
  since: number;
  complaints: string[];
}
type Author = Context<Waiting, FollowUp, { author: string }>;

const PATIENCE_MS = 600_000;

const pipeline = new Pipeline('follow-ups');

pipeline
  .source<Post>('posts', { eventTime: 'ts' })
  .process('unanswered', {
    partitionBy: 'author',
    init: (): Waiting => ({ since: null, complaints: [] }),
    onRecord(post, context: Author) {
      const { state, time } = context;
      // A record is processed before the clock move that it causes, so the timer may be due and not yet fired.
      if (state.since !== null && time >= state.since + PATIENCE_MS) report(context);
      if (/\b(thanks|fixed)\b/i.test(post.text)) return context.clear();
      if (!/\b(broken|refund|slow)\b/i.test(post.text)) return;
      context.state.complaints.push(post.text);
      context.state.since ??= time;
      context.setTimer(context.state.since + PATIENCE_MS);
    },
    onTimer: (_time, context) => report(context),
  })
  .sink('follow-ups');

function report(context: Author): void {
  const { since, complaints } = context.state;
  if (since !== null) context.emit({ author: context.key.author, since, complaints });
  context.clear();
}

export default pipeline;
