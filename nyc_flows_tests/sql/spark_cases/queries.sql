SELECT * FROM {{t}}
SELECT ID, t.G, (i), cast(x AS int) FROM {{t}} WHERE i > 0
FROM {{t}} AS a INNER JOIN {{u}} AS b ON a.id = b.id SELECT a.s, b.v
SELECT * EXCEPT (g) FROM {{u}}
SELECT i + 1 AS j, j * 2 AS k, id AS i, i AS still FROM {{t}}
SELECT i FROM {{t}} ORDER BY i
SELECT i FROM {{t}} ORDER BY 1 DESC LIMIT 7 OFFSET 1
SELECT -i AS i FROM {{t}} ORDER BY i + 0
SELECT s FROM {{t}} ORDER BY g DESC, id
SELECT g, b FROM {{t}} ORDER BY ALL
SELECT DISTINCT g FROM {{t}} DISTRIBUTE BY g
SELECT g, sum(i) AS i FROM {{t}} GROUP BY g HAVING i > 0 ORDER BY i
SELECT g, sum(i) AS total FROM {{t}} GROUP BY 1 HAVING sum(n) < 0 ORDER BY total DESC
SELECT g, sum(i) AS i FROM {{t}} GROUP BY g ORDER BY max(n)
SELECT id FROM {{t}} SORT BY id DESC LIMIT 2
SELECT i % 2 AS i, count(*) AS c FROM {{t}} GROUP BY i
SELECT year(d) AS y, 5 AS five, count(*) AS c FROM {{t}} GROUP BY y, five
SELECT to_date(substr(ts, 1, 10)) AS day, count(*) AS c FROM {{t}} GROUP BY substr(ts, 1, 10)
SELECT upper(cast(x / id AS string)) AS k, count(*) AS c FROM {{t}} GROUP BY cast(x / id AS string)
SELECT g, i / id AS r, max(n) AS top FROM {{t}} GROUP BY ALL
SELECT g, b, grouping(b) AS gb, grouping_id(g, b) AS gi, count(*) AS c FROM {{t}} GROUP BY ROLLUP (g, b)
SELECT g, b, count(*) AS c FROM {{t}} GROUP BY g, b WITH CUBE
SELECT g, b, count(*) AS c FROM {{t}} GROUP BY GROUPING SETS ((g), (g, b), ())
SELECT sum(i) AS s, count(i) AS c, avg(m) AS a, collect_list(i) AS items FROM {{t}} WHERE false
SELECT g, sum(sum(i)) OVER w AS running FROM {{t}} GROUP BY g WINDOW w AS (ORDER BY g)
SELECT * FROM (SELECT id, s FROM {{t}}) JOIN {{u}} USING (id)
SELECT id, t.id AS mine, v FROM {{t}} FULL JOIN {{u}} USING (id)
SELECT id, g, v, i FROM {{t}} NATURAL RIGHT JOIN {{u}}
SELECT u.* FROM {{u}} LEFT SEMI JOIN {{t}} ON t.id = u.id
SELECT * FROM {{u}} LEFT ANTI JOIN {{t}} USING (id)
SELECT /*+ BROADCAST(b) */ a.id, b.v FROM {{u}} a, {{u}} b WHERE a.g <=> b.g
SELECT a.id, c.v FROM {{u}} a LEFT JOIN ({{u}} b JOIN {{u}} c ON b.v < c.v) ON a.v = b.v
SELECT v FROM (SELECT * FROM {{t}} JOIN {{u}} ON t.id = u.id)
SELECT id FROM {{t}} WHERE id IN (SELECT id FROM {{u}}) OR i NOT IN (SELECT v FROM {{u}})
SELECT id FROM {{t}} WHERE id IN (SELECT cast(id AS string) FROM {{u}})
SELECT id, (SELECT max(v) FROM {{u}} WHERE u.id = t.id) AS top FROM {{t}} WHERE EXISTS (SELECT 1 FROM {{u}} WHERE v > i)
SELECT i AS v FROM {{t}} UNION SELECT m FROM {{t}} UNION ALL SELECT 0.125 ORDER BY v DESC
SELECT d FROM {{t}} UNION ALL SELECT ts FROM {{t}}
SELECT NULL AS v, id FROM {{u}} UNION ALL (SELECT g, '7' FROM {{u}} ORDER BY v LIMIT 1) ORDER BY v, id
SELECT id FROM {{t}} EXCEPT SELECT id FROM {{u}} UNION SELECT 9 INTERSECT SELECT id FROM {{u}}
SELECT g FROM {{t}} EXCEPT ALL SELECT g FROM {{u}}
WITH a AS (SELECT id, x FROM {{t}}), b (k, y) AS (SELECT id, cast(x AS int) FROM a) SELECT * FROM b WHERE k < 4
WITH RECURSIVE r (k) AS (SELECT 1 UNION ALL SELECT k + 1 FROM r WHERE k < 3) SELECT * FROM r
SELECT * FROM VALUES (1, 'a'), (2.5, NULL) AS v (k, name)
SELECT * FROM range(1, 7, 2)
SELECT id, explode(split(s, ',')) AS part FROM {{t}}
SELECT id, posexplode_outer(split(s, ',')) FROM {{t}}
SELECT id, explode(map('a', i, 'b', n)) AS (k, v) FROM {{t}}
SELECT id, e.part, at FROM {{t}} LATERAL VIEW OUTER posexplode(split(s, ',')) e AS at, part
SELECT t.id, top FROM {{t}}, LATERAL (SELECT max(v) AS top FROM {{u}} WHERE u.id = t.id)
SELECT p.*, p.a + 1 AS next FROM (SELECT named_struct('a', i, 'z', s) AS p FROM {{t}})
SELECT * FROM (SELECT g, b, i FROM {{t}}) PIVOT (sum(i) AS total, count(*) AS c FOR g IN ('a', 'b' AS bee, 'q'))
SELECT * FROM (SELECT id, i, x FROM {{t}}) UNPIVOT (v FOR k IN (i, x))
SELECT id, stack(2, i, g, n) AS (a, b) FROM {{t}}
SELECT id, z.a, z.b FROM {{t}} LATERAL VIEW OUTER inline(filter(array(struct(i AS a, g AS b)), e -> e.a > 1)) z AS a, b
SELECT id FROM {{t}} WHERE (id, g) IN (SELECT id, g FROM {{u}}) OR id = 8
SELECT max(struct(d, id)).id AS a, min(struct(g, id)).id AS b, max_by(id, struct(g, id)) AS c FROM {{t}}
SELECT id, struct(g, id) AS k, rank() OVER (ORDER BY array(i)) AS r FROM {{t}} ORDER BY k
SELECT id, g IN (SELECT g FROM {{u}}) AS a, i NOT IN (SELECT id FROM {{u}}) AS b FROM {{t}}
