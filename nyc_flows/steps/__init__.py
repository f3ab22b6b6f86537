"""One step for each kind of component. A step observes the world, plans from what it saw, and executes the plan."""
