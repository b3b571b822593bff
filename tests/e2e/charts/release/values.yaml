# Every object has it as a label, and in something that it does.
version: 1
migration: registry.example/shop/migrate
check: app
