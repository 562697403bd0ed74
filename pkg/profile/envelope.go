package profile

import (
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/wire"
)

// The envelopes are written by hand, because a JSON encoder would rewrite the event's data.

func appendStandard(b []byte, e *wire.Event, _, _ string) []byte {
	b = appendString(b, `{"id":`, e.GetId())
	b = appendString(b, `,"type":`, e.GetType())
	b = appendCreatedAt(b, `,"createdAt":`, e)
	b = strconv.AppendBool(append(b, `,"testMode":`...), e.GetTestMode())
	return appendData(b, `,"data":`, e)
}

func appendEnterprise(b []byte, e *wire.Event, webhookID, webhookName string) []byte {
	subject, action := splitType(e.GetType())
	var email, name *string
	if user := e.GetUser(); user != nil {
		email, name = user.Email, user.Name
	}
	b = appendString(b, `{"WebhookId":`, webhookID)
	b = appendString(b, `,"Name":`, webhookName)
	b = appendString(b, `,"Type":`, subject)
	b = appendString(b, `,"Event":`, action)
	b = appendCreatedAt(b, `,"Date":`, e)
	b = appendNullable(b, `,"User":{"Email":`, email)
	b = appendNullable(b, `,"Name":`, name)
	return appendData(b, `},"Data":`, e)
}

func splitType(eventType string) (subject, action string) {
	if dot := strings.LastIndexByte(eventType, '.'); dot >= 0 {
		return eventType[:dot], eventType[dot+1:]
	}
	return eventType, eventType
}

func appendString(b []byte, before, s string) []byte {
	// The only error reports invalid UTF-8, which has been replaced.
	b, _ = jsontext.AppendQuote(append(b, before...), s)
	return b
}

func appendNullable(b []byte, before string, s *string) []byte {
	if s == nil {
		return append(append(b, before...), "null"...)
	}
	return appendString(b, before, *s)
}

func appendCreatedAt(b []byte, before string, e *wire.Event) []byte {
	b = append(append(b, before...), '"')
	return append(e.GetCreatedAt().AsTime().AppendFormat(b, api.TimeLayout), '"')
}

func appendData(b []byte, before string, e *wire.Event) []byte {
	return append(append(append(b, before...), e.GetData()...), '}')
}
