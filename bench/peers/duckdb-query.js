// Runs one statement: node duckdb-query.js SQL
import { DuckDBInstance } from '@duckdb/node-api';

const database = await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false' });
const connection = await database.connect();
await connection.run(process.argv[2]);
