#!/usr/bin/env node
if (process.argv[2] === 'run') (await import('./threads.js')).startAhead();
await import('./program.js');
