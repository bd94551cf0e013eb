CREATE TABLE books (
    id    integer PRIMARY KEY,
    title text NOT NULL,
    price numeric(6, 2),
    added date NOT NULL DEFAULT current_date
);
INSERT INTO books (id, title, price) VALUES (1, 'Water Wheels', 18.50), (2, 'Stone and Grain', 24.00);
