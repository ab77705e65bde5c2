<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="http://my.netscape.com/rdf/simple/0.9/">
<channel><title>RDF</title></channel>
<item><title>Tides</title><link>https://a.example/tides</link></item>
</rdf:RDF>
