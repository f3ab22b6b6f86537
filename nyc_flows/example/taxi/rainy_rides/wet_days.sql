SELECT
    Date AS day,
    Weather AS weather,
    Precipitation AS precipitation
FROM {{weather}}
WHERE Precipitation IS NOT NULL
