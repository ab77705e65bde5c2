<rss version="2.0" xmlns:media="http://search.yahoo.com/mrss/"><channel><title>RSS</title>
<item><title>Open thread</title><guid isPermaLink="false">https://a.example/?p=1</guid></item>
<item><title>Open thread</title><guid isPermaLink="false">https://a.example/?p=2</guid><description>Again</description></item>
<item><title>Monsoon</title><pubDate>Wed, 03 Jan 2024 15:30:00 +05:30</pubDate></item>
<item><title>Film</title><media:description>A caption</media:description></item>
<item><description>If a&lt;b, wait.</description></item>
<item><title>Lock</title><link>https://a.example/lock</link><guid>7</guid></item>
</channel></rss>
