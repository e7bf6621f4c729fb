"""The step between fetch and parse that gives a page to the browser, and answers its requests."""
