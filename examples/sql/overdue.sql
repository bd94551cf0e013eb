-- Without this, a new query reads only what arrives after it.
SET 'auto.offset.reset' = 'earliest';

-- A name without quotes matches a JSON field in any letter case.
-- PARTITIONS creates the topic if the connector has not yet.
CREATE STREAM loans (id STRING KEY, card INT, title STRING, status STRING, days_late INT)
  WITH (KAFKA_TOPIC = 'library.loans', VALUE_FORMAT = 'JSON', PARTITIONS = 1);

-- Keyed by card, so that one borrower's reminders stay in order. A name in quotes is written as it stands.
CREATE OR REPLACE STREAM reminders WITH (KAFKA_TOPIC = 'library.reminders', KEY_FORMAT = 'JSON', PARTITIONS = 3) AS
  SELECT card, id AS `loan`, title AS `title`, LEAST(days_late * 20, 500) AS `fineCents`
  FROM loans
  WHERE status = 'overdue'
  PARTITION BY card;
