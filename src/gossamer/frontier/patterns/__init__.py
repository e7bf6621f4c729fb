"""What each pattern of a site's URLs has yielded, and what follows for URLs like them."""
