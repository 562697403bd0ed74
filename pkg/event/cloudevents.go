package event

import (
	"context"
	"encoding/base64"
	"errors"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/pkg/strictjson"
	"github.com/hookline-dev/hookline/pkg/traceparent"
)

const (
	structuredType = "application/cloudevents+json"
	specVersion    = "specversion"
	maxAttributes  = 100
)

// attributes are those of a CloudEvent, each in its form as a string.
type attributes map[string]string

func (a attributes) add(name, value string) error {
	_, repeated := a[name]
	switch {
	case name == "" || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789") != "":
		return problem.Invalid("", "the name of a CloudEvent's attribute may have only a-z and 0-9, not %.80q", name)
	case repeated:
		return problem.Invalid("", "the attribute %.80s is given twice", name)
	case !utf8.ValidString(value):
		return problem.Invalid("", "the attribute %.80s is not valid UTF-8", name)
	case len(a) == maxAttributes:
		return problem.OverLimit("", "a CloudEvent may have at most %d attributes", maxAttributes)
	}
	a[name] = value
	return nil
}

// isStructured reports whether a body is an object with a specversion.
func isStructured(body []byte) (found bool) {
	members := 0
	_ = readMembers(body, func(name string, _ []byte) error { // What is wrong with the body shows when it is read.
		if members++; name != specVersion && members <= maxAttributes {
			return nil
		}
		found = name == specVersion
		return errors.New("far enough")
	})
	return found
}

func (d *draft) readStructured(body []byte) error {
	a := attributes{}
	err := readMembers(body, func(name string, value []byte) (err error) {
		isData := name == "data" || name == "data_base64"
		var text string
		switch {
		case string(value) == "null":
			if isData {
				return nil
			}
		case isData && d.event.GetData() != nil:
			return problem.Invalid("data_base64", "must not be given beside data")
		case name == "data":
			d.event.Data = value
			return nil
		case name == "data_base64":
			d.event.Data, err = readBase64(name, value)
			return err
		case strings.IndexByte(`"{[`, value[0]) < 0:
			text = string(value) // A boolean or a number.
		default:
			if err := strictjson.DecodeField(name, value, &text); err != nil {
				return err
			}
		}
		return a.add(name, text)
	})
	if err != nil {
		return err
	}
	return d.adopt(a)
}

func readBase64(field string, value []byte) ([]byte, error) {
	var text string
	if err := strictjson.DecodeField(field, value, &text); err != nil {
		return nil, err
	}
	data, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return nil, problem.Invalid(field, "is not base64")
	}
	return ReadData(field, data)
}

func (d *draft) readBinary(header Header, body []byte) (err error) {
	lines, complete := header.attributes()
	if !complete {
		return problem.OverLimit("", "the %s* headers may be at most %d KiB in all", attributePrefix, maxAttributeBytes>>10)
	}
	a := attributes{}
	for _, line := range lines {
		name := strings.ToLower(string(line.GetName()[len(attributePrefix):]))
		if err := a.add(name, unescape(string(line.GetValue()))); err != nil {
			return err
		}
	}
	if err := d.adopt(a); err != nil {
		return err
	}
	d.event.Data, err = ReadData("data", body)
	return err
}

// unescape undoes the quotes and the percent-encoding of a header's value. Some libraries apply neither,
// so what does not decode stands as it is.
func unescape(value string) string {
	if unquoted, err := strconv.Unquote(value); err == nil && value[0] == '"' {
		value = unquoted
	}
	if decoded, err := url.PathUnescape(value); err == nil {
		return decoded
	}
	return value
}

// adopt takes what Hookline has a field for. Other attributes are allowed, as the specification demands, and dropped.
func (d *draft) adopt(a attributes) error {
	for _, name := range []string{specVersion, "id", "source", "type"} {
		if a[name] == "" {
			return problem.Invalid(name, "is required in a CloudEvent")
		}
	}
	if a[specVersion] != "1.0" {
		return problem.Invalid(specVersion, `must be "1.0", not %.40q`, a[specVersion])
	}
	d.modeField = "testmode"
	switch mode := a[d.modeField]; strings.ToLower(mode) {
	case "":
	case "true", "false":
		d.testMode = new(strings.EqualFold(mode, "true"))
	default:
		return problem.Invalid(d.modeField, "must be true or false, not %.40q", mode)
	}
	if at := a["time"]; at != "" {
		d.createdAt = new(api.Time)
		if err := d.createdAt.UnmarshalText([]byte(at)); err != nil {
			return problem.Invalid("time", "%v", err)
		}
	}
	for scope := range strings.SplitSeq(a["scopes"], ",") {
		if scope = strings.TrimSpace(scope); scope != "" {
			d.event.Scopes = append(d.event.Scopes, scope)
		}
	}
	if user := (api.User{Email: api.Optional(a["useremail"]), Name: api.Optional(a["username"])}); user != (api.User{}) {
		d.user = &user
	}
	d.eventType, d.id, d.event.OrderingKey = new(a["type"]), api.Optional(a["eventid"]), a["partitionkey"]
	d.event.Traceparent = traceparent.Of(traceparent.Resume(context.Background(), a[traceparent.Header]))
	// Even an id that is a UUID names an event only together with its source.
	d.origin = strconv.Itoa(len(a["source"])) + " " + a["source"] + " " + a["id"]
	return nil
}
