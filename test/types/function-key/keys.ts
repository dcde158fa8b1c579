// Each call is a compile error. The test reads the compiler's words.
import { Pipeline, tumbling } from 'shardline';

const users = new Pipeline('keys').source<{ id: number }>('users');
const combine = () => 0;

users.distinct('s', { partitionBy: (user) => user.id });
users.aggregate('s', { partitionBy: (user) => user.id, window: tumbling(1), fields: () => ({}) });
users.join('s', users, { on: (user) => user.id, within: 1, combine });
users.lookup('s', users, { on: { left: 'id', right: (user) => user.id }, combine });
