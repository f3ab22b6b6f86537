FROM read_csv('source/weather.csv')
