CREATE TYPE sack AS STRUCT<grain STRING, kilos DECIMAL(5, 2)>;
CREATE STREAM weighings (scale STRING KEY, trace BYTES HEADER('trace'), taken STRING, sack sack, tags MAP<STRING, ARRAY<BOOLEAN>>)
  WITH (KAFKA_TOPIC = 'weighings', VALUE_FORMAT = 'JSON', PARTITIONS = 1, TIMESTAMP = 'taken', TIMESTAMP_FORMAT = 'yyyy-MM-dd HH:mm');
INSERT INTO weighings (scale, taken) VALUES ('east', '2026-03-01 07:00');
CREATE STREAM heavy WITH (KAFKA_TOPIC = 'heavy') AS
  SELECT scale, UCASE(sack->grain) AS grain, sack->kilos AS kilos, ROWTIME AS `AT` FROM weighings WHERE sack->kilos > 50;
ALTER STREAM weighings ADD COLUMN note STRING;
CREATE STREAM lines (scale STRING KEY, grain STRING, kilos DECIMAL(5, 2))
  WITH (KAFKA_TOPIC = 'lines', VALUE_FORMAT = 'DELIMITED', VALUE_DELIMITER = '|', PARTITIONS = 1);
SET 'auto.offset.reset' = 'earliest';
INSERT INTO lines WITH (QUERY_ID = 'TO_LINES') SELECT scale, grain, kilos FROM heavy;
CREATE STREAM scratch (n INT) WITH (KAFKA_TOPIC = 'lines', VALUE_FORMAT = 'JSON');
DROP STREAM scratch;
