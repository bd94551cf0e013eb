CREATE DATABASE Library;
GO
USE Library;
GO
CREATE TABLE Member (
  id int IDENTITY(500, 1) PRIMARY KEY,
  name nvarchar(100) NOT NULL,
  card varchar(12) NOT NULL UNIQUE,
  joined date NOT NULL
);
INSERT INTO Member (name, card, joined) VALUES (N'First reader', 'A-0001', '2026-01-05'), (N'Second reader', 'A-0002', '2026-02-17');
GO
