// Drives the SQL server at the URL in the argument through the ksqldb-client package.
const KsqldbClient = require("ksqldb-client");

const show = (rows) => rows.map((row) => `${row.ID}=${row.KILOS}`).join(" ");

async function main() {
  const url = new URL(process.argv[2]);
  const client = new KsqldbClient({ host: `http://${url.hostname}`, port: url.port, timeout: 120000 });
  await client.connect();

  await client.executeStatement(
    "CREATE STREAM node_sacks (id STRING KEY, kilos INT) WITH (KAFKA_TOPIC='node_sacks', VALUE_FORMAT='JSON', PARTITIONS=1);");
  const created = await client.executeStatement("CREATE STREAM node_heavy AS SELECT * FROM node_sacks WHERE kilos > 10;");
  console.log("created", created.data.rows[0].commandStatus.status);

  const pushed = [];
  let opened;
  const header = new Promise((resolve) => { opened = resolve; });
  const streaming = client.streamQuery("SELECT * FROM node_heavy EMIT CHANGES;", ({ metadata, rows = [] }) => {
    opened();
    if (pushed.push(...rows) === 2) client.terminatePushQuery(metadata.queryId);
  });
  await header;

  const statuses = [];
  for (const [id, kilos] of [["a", 30], ["b", 5], ["c", 50]]) {
    statuses.push((await client.insertInto("node_sacks", { id, kilos })).data.rows[0].status);
  }
  console.log("inserted", ...statuses);
  await streaming;
  console.log("pushed", show(pushed));
  console.log("pulled", show((await client.query("SELECT * FROM node_sacks;")).data.rows));

  const streams = await client.listStreams();
  const described = await client.describeSource("node_heavy");
  if (!streams.some((stream) => stream.name === "NODE_HEAVY") || described.writeQueries.length !== 1) {
    throw new Error(JSON.stringify({ streams, described }));
  }
  console.log("refused", (await client.executeStatement("DROP STREAM node_sacks;")).error.error_code);
  await client.disconnect();
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
