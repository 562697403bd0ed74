package view

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
)

// maxIndented bounds the work: indenting can make deep JSON a hundred times longer.
const maxIndented = 32 << 10

// token is a piece of text, and the class that colours it.
type token struct{ class, text string }

// scalar matches a string, with the colon that makes it a name, or any other value that is not a container.
var scalar = regexp.MustCompile(`"(?:[^"\\]|\\.)*":?|[-+.\w]+`)

// highlight returns JSON with only its spacing changed, and anything else as it is.
func highlight(data []byte) []token {
	var indented bytes.Buffer
	if len(data) > maxIndented || json.Indent(&indented, data, "", "  ") != nil || indented.Len() > 4*maxIndented {
		return []token{{text: strings.ToValidUTF8(string(data), "\uFFFD")}}
	}
	text := strings.ToValidUTF8(indented.String(), "\uFFFD")
	var tokens []token
	done := 0
	for _, match := range scalar.FindAllStringIndex(text, -1) {
		t := token{"literal", text[match[0]:match[1]]}
		switch t.text[len(t.text)-1] {
		case ':':
			t.class = "name"
		case '"':
			t.class = "string"
		}
		tokens, done = append(tokens, token{text: text[done:match[0]]}, t), match[1]
	}
	return append(tokens, token{text: text[done:]})
}
