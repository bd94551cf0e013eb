BEGIN;
INSERT INTO tickets VALUES (7, 'C12');
INSERT INTO outbox (aggregatetype, aggregateid, type, payload) VALUES ('ticket', '7', 'Sold', '{"seat": "C12"}');
-- The log has the event, so the table need not keep it.
DELETE FROM outbox WHERE aggregateid = '7';
COMMIT;
