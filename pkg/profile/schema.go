package profile

type object = map[string]any

var (
	idSchema   = object{"type": "string", "format": "uuid"}
	timeSchema = object{"type": "string", "format": "date-time"}
)

func standardSchema(eventType string, data any) object {
	return object{
		"id": idSchema, "type": object{"const": eventType}, "createdAt": timeSchema, "testMode": object{"type": "boolean"}, "data": data,
	}
}

func enterpriseSchema(eventType string, data any) object {
	subject, action := splitType(eventType)
	nullable := object{"type": []string{"string", "null"}}
	return object{
		"WebhookId": idSchema, "Name": object{"type": "string"}, "Type": object{"const": subject}, "Event": object{"const": action},
		"Date": timeSchema, "User": object{"type": "object", "properties": object{"Email": nullable, "Name": nullable}}, "Data": data,
	}
}
