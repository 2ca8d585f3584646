fmt:
	ruff format .

lint:
	ruff check .

test:
	python -m pytest -q
