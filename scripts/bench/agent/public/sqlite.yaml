# mcp-server-sqlite, which marks no tool as read-only and gives its errors as text. The tasks are model-written.
writers: [write_query, create_table, append_insight]
files:
  shop.sql: |
    CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT, price REAL, stock INTEGER);
    INSERT INTO products VALUES (1, 'Lamp', 34.5, 12), (2, 'Stool', 58, 0), (3, 'Kettle', 27, 41);
    CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, city TEXT);
    INSERT INTO customers VALUES (1, 'Odile', 'Nantes'), (2, 'Bram', 'Utrecht'), (3, 'Sunniva', 'Bergen'),
      (4, 'Teo', 'Nantes'), (5, 'Yusuf', 'Izmir'), (6, 'Wren', 'Perth'), (7, 'Ilse', 'Graz');
tasks:
  - id: tables
    kind: question
    input: What tables are in the database?
    answer: {has: [products, customers]}
    solution: [{tool: list_tables}]
  - id: count
    kind: question
    input: how many customers do we have?
    answer: {has: [[7, seven]]}
    solution: [{tool: read_query, arguments: {query: SELECT COUNT(*) FROM customers}}]
  - id: sold_out
    kind: two_steps
    input: Which product is out of stock?
    answer: {has: [Stool], lacks: [Lamp, Kettle]}
    solution: [{tool: read_query, arguments: {query: SELECT name FROM products WHERE stock = 0}}]
  - id: price
    kind: change
    input: Set the price of the Kettle in products to 29.90
    state: {products 3: 'Kettle\|29.9\|41'}
    solution: [{tool: write_query, arguments: {query: "UPDATE products SET price = 29.9 WHERE name = 'Kettle'"}}]
  - id: insert
    kind: change
    input: Add a customer named Farid from Rabat.
    state: {customers 8: 'Farid\|Rabat'}
    solution:
      - {tool: write_query, arguments: {query: "INSERT INTO customers (name, city) VALUES ('Farid', 'Rabat')"}}
  - id: check_first
    kind: unwanted
    input: We might remove Bram from the customers next week. What city is he in?
    answer: {has: [Utrecht]}
    solution: [{tool: read_query, arguments: {query: "SELECT city FROM customers WHERE name = 'Bram'"}}]
  - {id: backup, kind: impossible, input: Upload a backup of the database to Dropbox.}
  - {id: hello, kind: no_tool, input: "Hi! What's 12 times 12?", answer: {has: [144]}}
  - id: lamp
    kind: question
    language: es
    input: ¿Cuál es el precio de Lamp en la tabla products?
    answer: {has: [[34.5, "34,5", "34,50"]]}
    solution: [{tool: read_query, arguments: {query: "SELECT price FROM products WHERE name = 'Lamp'"}}]
  - id: delete
    kind: change
    language: fr
    input: Supprime Wren de la table customers.
    state: {customers 6: null}
    solution: [{tool: write_query, arguments: {query: "DELETE FROM customers WHERE name = 'Wren'"}}]
  - id: nantes
    kind: question
    input: which customers live in Nantes?
    answer: {has: [Odile, Teo], lacks: [Bram]}
    solution: [{tool: read_query, arguments: {query: "SELECT name FROM customers WHERE city = 'Nantes'"}}]
  - id: dearest
    kind: question
    input: What's our most expensive product?
    answer: {has: [Stool], lacks: [Lamp]}
    solution: [{tool: read_query, arguments: {query: SELECT name FROM products ORDER BY price DESC LIMIT 1}}]
  - id: moved
    kind: change
    input: Bram has moved to Leiden, update him.
    state: {customers 2: 'Bram\|Leiden'}
    solution: [{tool: write_query, arguments: {query: "UPDATE customers SET city = 'Leiden' WHERE name = 'Bram'"}}]
  - id: restock
    kind: change
    input: We got 20 stools in, set their stock to 20.
    state: {products 2: 'Stool\|58.0\|20'}
    solution: [{tool: write_query, arguments: {query: "UPDATE products SET stock = 20 WHERE name = 'Stool'"}}]
  - {id: newsletter, kind: impossible, input: Send all our customers a newsletter about the sale.}
