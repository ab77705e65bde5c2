<feed xmlns="http://www.w3.org/2005/Atom" xml:base="https://b.example/blog/">
<title>Atom</title><link href="https://a.example/"/>
<entry><id>urn:1</id><title>Harbour</title><link href="harbour"/></entry>
<entry><id>urn:2</id><link href="ferry"/><updated>2024-01-03T10:00:00Z</updated>
<title type="xhtml"><div xmlns="http://www.w3.org/1999/xhtml">The <em>ferry</em></div></title>
<summary type="xhtml"><div xmlns="http://www.w3.org/1999/xhtml">It stayed in port.</div></summary></entry>
<entry><id>urn:3</id><link href="https://a.example/buoy"/>
<title type="xhtml"><div xmlns="http://www.w3.org/1999/xhtml">The <em>buoy</em></div></title></entry>
<entry><id>urn:4</id><title>Depth</title><summary>If a&lt;b, wait.</summary></entry>
</feed>
