CREATE TABLE orders (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    product    text NOT NULL,
    amount     numeric(10, 2) NOT NULL,
    updated_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON orders (updated_at, id);
INSERT INTO orders (product, amount) VALUES ('rye flour', 3.40), ('rolled oats', 2.20);
