SET sql_mode = '';
UPDATE numbers SET id = id + 100 ORDER BY id;
UPDATE times SET y = y, nts = '2011-11-11';
BEGIN;
UPDATE texts SET part = part, tt = 'changed';
SAVEPOINT here;
INSERT INTO ignored VALUES (1);
INSERT INTO keyless VALUES (2, 'two'), (3, NULL);
DELETE FROM defaults;
COMMIT;
INSERT INTO ignored VALUES (2);
UPDATE keyless SET n = 4 WHERE n = 3;
DELETE FROM keyless WHERE n = 1;
DELETE FROM uniques;
CREATE TABLE spellings (
  id SERIAL, a BOOL, b INT1, c INT2 UNSIGNED, d MIDDLEINT, e INT4, f INT8, g INTEGER(11) SIGNED, h DEC(4), i FIXED(4,1), j NUMERIC, k DOUBLE PRECISION, m FLOAT8,
  o FLOAT(24), p FLOAT(25), q CHARACTER(2), r CHARACTER VARYING(3), s NATIONAL VARCHAR(3), t NVARCHAR(3), u LONG, v LONG VARBINARY, w LONG VARCHAR, x CHAR, y BINARY, z VARCHAR(4) BINARY,
  aa TEXT(100), ab BLOB(100), ae YEAR(4), af GEOMCOLLECTION, ag MULTIPOINT, ah INTEGER UNSIGNED, ai DOUBLE UNSIGNED, aj FLOAT(7,3), ak NCHAR, al BOOLEAN NOT NULL DEFAULT FALSE
);
INSERT INTO spellings (a, b, c, d, e, f, g, h, i, j, k, m, o, p, q, r, s, t, u, v, w, x, y, z, aa, ab, ae, ah, ai, aj, ak)
  VALUES (2, -1, 65535, -3, 4, 5, 6, 7, 8.5, 9, 0.1, 0.1, 0.1, 0.1, 'q', 'r', 's', 't', 'u', 'v', 'w', 'x', 'y', 'z', 'aa', 'ab', 1999, 4294967295, 0.5, 1.001, 'k');
CREATE TABLE IF NOT EXISTS `later defaults` (
  id INT KEY, i INT NOT NULL DEFAULT 7, neg SMALLINT DEFAULT -3, yes BOOLEAN DEFAULT TRUE, price DECIMAL(6,2) NOT NULL DEFAULT 1.5, word VARCHAR(10) DEFAULT 'it''s' COMMENT 'A word',
  intro VARCHAR(10) DEFAULT _utf8mb4'abc', number CHAR(3) DEFAULT 12, bits BIT(10) DEFAULT b'11', one BIT DEFAULT 1, day DATE DEFAULT '2020-02-03', e ENUM('x', 'y') DEFAULT 'y',
  made TIMESTAMP DEFAULT CURRENT_TIMESTAMP, dt DATETIME(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3), j JSON DEFAULT (JSON_ARRAY()), CONSTRAINT positive CHECK (i > 0), INDEX (i)
) ENGINE = InnoDB DEFAULT CHARACTER SET = latin1;
INSERT INTO `later defaults` (id, made, dt) VALUES (1, '2020-01-01', '2020-01-01');
ALTER TABLE keyless ADD COLUMN first_of_all INT NOT NULL DEFAULT 1 FIRST, ADD second VARCHAR(5) AFTER first_of_all, ADD (x DATE, y TEXT);
INSERT INTO keyless (n, second) VALUES (5, 'é');
/* a remark */ alter table keyless change n number bigint not null after y, modify word varchar(20) charset utf8mb4, drop column x;
INSERT INTO keyless (number, word) VALUES (6, '😀');
ALTER TABLE keyless ADD PRIMARY KEY (number), RENAME COLUMN second TO third, ALTER COLUMN first_of_all SET DEFAULT 2;
UPDATE keyless SET word = 'w' WHERE number = 6;
ALTER TABLE keyless ALTER first_of_all DROP DEFAULT, DROP PRIMARY KEY;
ALTER TABLE keyless CONVERT TO CHARACTER SET utf8mb4;
UPDATE keyless SET third = '😀' WHERE number = 5;
CREATE UNIQUE INDEX by_number ON keyless (number);
CREATE INDEX by_word ON keyless (word);
DELETE FROM keyless WHERE number = 5;
DROP INDEX by_word ON keyless;
CREATE TABLE twin LIKE uniques;
INSERT INTO twin VALUES ('def', 1);
RENAME TABLE twin TO sibling, uniques TO twin;
INSERT INTO twin VALUES ('ghi', 2);
ALTER TABLE sibling RENAME TO cousin;
INSERT INTO cousin VALUES ('jkl', 3);
TRUNCATE TABLE cousin;
TRUNCATE twin;
CREATE TABLE copied AS SELECT id, t FROM numbers;
CREATE TABLE parted (id INT NOT NULL, PRIMARY KEY (id)) PARTITION BY HASH (id) PARTITIONS 2;
INSERT INTO parted VALUES (1), (2);
ALTER TABLE ignored ADD note TEXT;
CREATE OR REPLACE VIEW more_numbers AS SELECT id FROM numbers;
CREATE TRIGGER quiet BEFORE INSERT ON ignored FOR EACH ROW SET NEW.note = 'n';
ANALYZE TABLE numbers;
DROP VIEW more_numbers;
DROP TABLE IF EXISTS cousin, twin, never_was;
FLUSH BINARY LOGS;
SET binlog_transaction_compression = ON;
BEGIN;
INSERT INTO parted VALUES (3), (4);
DELETE FROM parted WHERE id = 1;
COMMIT;
SET binlog_transaction_compression = OFF, binlog_rows_query_log_events = ON;
INSERT INTO parted VALUES (5);
