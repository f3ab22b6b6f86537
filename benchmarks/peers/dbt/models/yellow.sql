FROM read_csv('source/yellow/*.csv')
