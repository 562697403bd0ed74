openapi: 3.0.3
info:
  title: Hookline
  version: "1"
  description: |
    Every request carries `Authorization: Bearer KEY`. On tenant routes (webhooks, replays, history), admin, viewer and
    gateway keys name the tenant with the headers `Hookline-Tenant` and `Hookline-Mode`; without them, admin and viewer
    keys read across tenants. A gateway may name the person in `Hookline-Actor`, for the audit log.
    Every POST honours `Idempotency-Key`. Errors are RFC 9457 problem documents, and an unknown field is an error.
security:
  - key: []
paths:
  /v1/tenants:
    get:
      operationId: listTenants
      tags: [tenants]
      summary: List tenants
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: OK.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/TenantList"}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: createTenant
      tags: [tenants]
      summary: Create a tenant
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/NewTenant"}
      responses:
        "201":
          description: Created.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Tenant"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/tenants/{tenant}:
    parameters:
      - $ref: "#/components/parameters/TenantPath"
    get:
      operationId: getTenant
      tags: [tenants]
      summary: Read a tenant
      responses:
        "200":
          description: OK.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Tenant"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: putTenant
      tags: [tenants]
      summary: Create or rename a tenant
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/TenantUpsert"}
      responses:
        "200":
          description: Updated.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Tenant"}
        "201":
          description: Created.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Tenant"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteTenant
      tags: [tenants]
      summary: Erase a tenant with its webhooks, keys and history
      responses:
        "204":
          description: Deleted.
        default: {$ref: "#/components/responses/Problem"}
  /v1/tenants/{tenant}/keys:
    parameters:
      - $ref: "#/components/parameters/TenantPath"
    get:
      operationId: listTenantKeys
      tags: [keys]
      summary: List a tenant's keys
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: OK.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/KeyList"}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: createTenantKey
      tags: [keys]
      summary: Create a tenant key
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/NewTenantKey"}
      responses:
        "201":
          description: Created.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Key"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/tenants/{tenant}/keys/{id}:
    parameters:
      - $ref: "#/components/parameters/TenantPath"
      - $ref: "#/components/parameters/ID"
    get:
      operationId: getTenantKey
      tags: [keys]
      summary: Read a tenant key
      responses:
        "200":
          description: OK.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Key"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: revokeTenantKey
      tags: [keys]
      summary: Revoke a tenant key
      responses:
        "204":
          description: Deleted.
        default: {$ref: "#/components/responses/Problem"}
  /v1/keys:
    get:
      operationId: listKeys
      tags: [keys]
      summary: List the platform's keys
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: OK.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/KeyList"}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: createKey
      tags: [keys]
      summary: Create a platform key
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/NewKey"}
      responses:
        "201":
          description: Created.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Key"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/keys/{id}:
    parameters:
      - $ref: "#/components/parameters/ID"
    get:
      operationId: getKey
      tags: [keys]
      summary: Read a platform key
      responses:
        "200":
          description: OK.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Key"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: revokeKey
      tags: [keys]
      summary: Revoke a platform key
      responses:
        "204":
          description: Deleted.
        default: {$ref: "#/components/responses/Problem"}
  /v1/tenants/{tenant}/events:
    parameters:
      - $ref: "#/components/parameters/TenantPath"
    post:
      operationId: publishEvent
      tags: [publishing]
      summary: Publish an event
      description: With `ce-*` headers, the request is a CloudEvent in binary mode, and its body is the data.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/NewEvent"}
          application/cloudevents+json:
            schema: {type: object, description: A CloudEvent with the attribute testmode.}
          application/protobuf:
            schema: {type: string, format: binary, description: A hookline.v1.NewEvent.}
      responses:
        "202":
          description: The event is on disk.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Accepted"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/event-batches:
    post:
      operationId: publishBatch
      tags: [publishing]
      summary: Publish up to 1,000 events
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/EventBatch"}
      responses:
        "202":
          description: All are on disk.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/BatchResults"}
        "207":
          description: Some were refused.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/BatchResults"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/event-types:
    get:
      operationId: listEventTypes
      tags: [catalogue]
      summary: List event types, by name
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: OK.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/EventTypeList"}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: createEventType
      tags: [catalogue]
      summary: Add an event type
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/EventTypeSettings"}
      responses:
        "201":
          description: Created.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/EventType"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/event-types/{name}:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
    get:
      operationId: getEventType
      tags: [catalogue]
      summary: Read an event type
      responses:
        "200":
          description: OK.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/EventType"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: putEventType
      tags: [catalogue]
      summary: Add an event type, or replace all of it
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/EventTypeSettings"}
      responses:
        "200":
          description: Replaced.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/EventType"}
        "201":
          description: Created.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/EventType"}
        default: {$ref: "#/components/responses/Problem"}
    patch:
      operationId: updateEventType
      tags: [catalogue]
      summary: Change an event type
      description: A merge patch, in which `schema` and `example` are replaced whole.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/EventTypeSettings"}
      responses:
        "200":
          description: OK.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/EventType"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteEventType
      tags: [catalogue]
      summary: Remove an event type
      responses:
        "204": {description: Removed. Its events are still delivered.}
        default: {$ref: "#/components/responses/Problem"}
  /v1/asyncapi:
    get:
      operationId: getAsyncAPI
      tags: [catalogue]
      summary: Export the catalogue
      parameters:
        - {name: profile, in: query, description: By default the platform's default., schema: {type: string}}
      responses:
        "200":
          description: An AsyncAPI 3.0 document of what a webhook receives.
          content:
            application/json:
              schema: {type: object}
        default: {$ref: "#/components/responses/Problem"}
  /v1/webhooks:
    get:
      operationId: listWebhooks
      tags: [webhooks]
      summary: List webhooks
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
        - $ref: "#/components/parameters/HealthFilter"
      responses:
        "200":
          description: OK.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/WebhookList"}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: createWebhook
      tags: [webhooks]
      summary: Create or import a webhook
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/NewWebhook"}
      responses:
        "201":
          description: Created.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Webhook"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/webhooks/{id}:
    parameters:
      - $ref: "#/components/parameters/ID"
    get:
      operationId: getWebhook
      tags: [webhooks]
      summary: Read a webhook
      responses:
        "200":
          description: OK.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Webhook"}
        default: {$ref: "#/components/responses/Problem"}
    patch:
      operationId: updateWebhook
      tags: [webhooks]
      summary: Change a webhook
      description: >-
        A JSON merge patch, in which null restores a default. `auth` and `headers` are replaced whole.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/WebhookSettings"}
      responses:
        "200":
          description: OK.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Webhook"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteWebhook
      tags: [webhooks]
      summary: Delete a webhook and cancel its deliveries
      responses:
        "204":
          description: Deleted.
        default: {$ref: "#/components/responses/Problem"}
  /v1/webhooks/{id}/rotate:
    parameters:
      - $ref: "#/components/parameters/ID"
    post:
      operationId: rotateWebhook
      tags: [webhooks]
      summary: Replace the secret or certificate
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Rotation"}
      responses:
        "200":
          description: OK.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Webhook"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/webhooks/{id}/test:
    parameters:
      - $ref: "#/components/parameters/ID"
    post:
      operationId: testWebhook
      tags: [webhooks]
      summary: Send one test event now
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/TestSend"}
      responses:
        "200":
          description: The attempt, whether or not it succeeded.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Attempt"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/webhooks/{id}/replay:
    parameters:
      - $ref: "#/components/parameters/ID"
    post:
      operationId: replayWebhook
      tags: [replays]
      summary: Replay a range of deliveries
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/WebhookReplay"}
      responses:
        "202":
          description: The job.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Replay"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/replays/{id}:
    parameters:
      - $ref: "#/components/parameters/ID"
    get:
      operationId: getReplay
      tags: [replays]
      summary: Read a replay's progress
      responses:
        "200":
          description: OK.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Replay"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: stopReplay
      tags: [replays]
      summary: Stop a replay
      responses:
        "204":
          description: Stopped.
        default: {$ref: "#/components/responses/Problem"}
  /v1/events:
    get:
      operationId: listEvents
      tags: [history]
      summary: List events
      description: >-
        To catch up, read with `order=asc` and go on later from the last event's `cursor`. Within a tenant, that never skips an event.
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
        - $ref: "#/components/parameters/Order"
        - $ref: "#/components/parameters/Type"
        - $ref: "#/components/parameters/Since"
        - $ref: "#/components/parameters/Until"
      responses:
        "200":
          description: OK.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/EventList"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/events/{id}:
    parameters:
      - $ref: "#/components/parameters/ID"
    get:
      operationId: getEvent
      tags: [history]
      summary: Read an event, its deliveries, and why other webhooks were skipped
      responses:
        "200":
          description: OK.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Event"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/deliveries:
    get:
      operationId: listDeliveries
      tags: [history]
      summary: List deliveries
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
        - $ref: "#/components/parameters/Order"
        - $ref: "#/components/parameters/WebhookID"
        - $ref: "#/components/parameters/EventID"
        - $ref: "#/components/parameters/Status"
        - $ref: "#/components/parameters/Type"
        - $ref: "#/components/parameters/Since"
        - $ref: "#/components/parameters/Until"
      responses:
        "200":
          description: OK.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/DeliveryList"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/deliveries/{id}:
    parameters:
      - $ref: "#/components/parameters/ID"
    get:
      operationId: getDelivery
      tags: [history]
      summary: Read a delivery and its attempts
      responses:
        "200":
          description: OK.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Delivery"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/deliveries/{id}/replay:
    parameters:
      - $ref: "#/components/parameters/ID"
    post:
      operationId: replayDelivery
      tags: [replays]
      summary: Send a finished delivery again
      responses:
        "202":
          description: The delivery, pending again.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Delivery"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/deliveries/cancel:
    post:
      operationId: cancelDeliveries
      tags: [history]
      summary: End the pending deliveries that match
      description: >-
        The filters may be in the query or in the body.
      parameters:
        - $ref: "#/components/parameters/WebhookID"
        - $ref: "#/components/parameters/EventID"
        - $ref: "#/components/parameters/Status"
        - $ref: "#/components/parameters/Type"
        - $ref: "#/components/parameters/Since"
        - $ref: "#/components/parameters/Until"
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/DeliveryFilter"}
      responses:
        "200":
          description: OK.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Cancelled"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/attempts:
    get:
      operationId: followAttempts
      tags: [history]
      summary: Follow attempts as they are recorded
      description: >-
        Without a cursor it starts now. `nextCursor` is always set; poll with it.
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
        - $ref: "#/components/parameters/WebhookID"
      responses:
        "200":
          description: OK.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/AttemptFeed"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/dead-letters:
    get:
      operationId: listDeadLetters
      tags: [operations]
      summary: List dead letters
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
        - $ref: "#/components/parameters/Kind"
        - $ref: "#/components/parameters/TenantQuery"
        - $ref: "#/components/parameters/WebhookID"
        - $ref: "#/components/parameters/Type"
        - $ref: "#/components/parameters/Since"
        - $ref: "#/components/parameters/Until"
      responses:
        "200":
          description: OK.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/DeadLetterList"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/dead-letters/{id}:
    parameters:
      - $ref: "#/components/parameters/ID"
    get:
      operationId: getDeadLetter
      tags: [operations]
      summary: Read a dead letter with its original bytes
      responses:
        "200":
          description: OK.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/DeadLetter"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: discardDeadLetter
      tags: [operations]
      summary: Discard a dead letter
      responses:
        "204":
          description: Deleted.
        default: {$ref: "#/components/responses/Problem"}
  /v1/dead-letters/replay:
    post:
      operationId: replayDeadLetters
      tags: [replays]
      summary: Replay the dead letters that match
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/DeadLetterFilter"}
      responses:
        "202":
          description: The job.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Replay"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/portal-links:
    post:
      operationId: createPortalLink
      tags: [portal]
      summary: Make a link that opens the portal for one tenant and mode
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/NewPortalLink"}
      responses:
        "201":
          description: Created.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/PortalLink"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/status:
    get:
      operationId: getStatus
      tags: [operations]
      summary: Lag and health of each stage
      responses:
        "200":
          description: OK.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/SystemStatus"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/audit-log:
    get:
      operationId: listAuditLog
      tags: [audit]
      summary: Who changed what
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
        - $ref: "#/components/parameters/TenantQuery"
        - $ref: "#/components/parameters/Since"
        - $ref: "#/components/parameters/Until"
      responses:
        "200":
          description: OK.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/AuditList"}
        default: {$ref: "#/components/responses/Problem"}
components:
  securitySchemes:
    key: {type: http, scheme: bearer}
  responses:
    Problem:
      description: What went wrong.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
  parameters:
    ID: {name: id, in: path, required: true, schema: {type: string}}
    TenantPath: {name: tenant, in: path, required: true, schema: {type: string}}
    TenantQuery: {name: tenant, in: query, schema: {type: string}}
    Limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 50}}
    Cursor: {name: cursor, in: query, description: The `nextCursor` of the page before., schema: {type: string}}
    Order: {name: order, in: query, schema: {$ref: "#/components/schemas/SortOrder"}}
    WebhookID: {name: webhookId, in: query, schema: {type: string}}
    EventID: {name: eventId, in: query, schema: {type: string}}
    Type: {name: type, in: query, description: An exact event type., schema: {type: string}}
    Status: {name: status, in: query, schema: {$ref: "#/components/schemas/DeliveryStatus"}}
    Kind: {name: kind, in: query, schema: {$ref: "#/components/schemas/DeadLetterKind"}}
    HealthFilter: {name: health, in: query, schema: {$ref: "#/components/schemas/HealthStatus"}}
    Since: {name: since, in: query, description: Inclusive., schema: {type: string, format: date-time}}
    Until: {name: until, in: query, description: Exclusive., schema: {type: string, format: date-time}}
  schemas:
    Timestamp:
      description: Any RFC 3339 offset is read; UTC with milliseconds is written.
      type: string
      format: date-time
      example: "2026-11-03T10:15:42.123Z"
      x-go-type: Time
    Interval:
      type: string
      example: 90s
      x-go-type: Duration
    EventData:
      description: A JSON object, kept byte for byte.
      type: object
      x-go-type: json.RawMessage
    Mode: {type: string, enum: [live, test]}
    SortOrder: {type: string, enum: [desc, asc], default: desc}
    Problem:
      type: object
      required: [title, status, code, detail]
      properties:
        title: {type: string}
        status: {type: integer}
        code: {type: string, description: "Stable, for programs."}
        detail: {type: string, description: The cause.}
        field: {type: string, description: "The field, header or parameter at fault."}

    Tenant:
      type: object
      required: [id, createdAt]
      properties:
        id: {type: string}
        name: {type: string}
        createdAt: {$ref: "#/components/schemas/Timestamp"}
    NewTenant:
      type: object
      required: [id]
      properties:
        id: {type: string, pattern: "^[A-Za-z0-9_-]{1,64}$"}
        name: {type: string}
    TenantUpsert:
      type: object
      properties:
        id: {type: string, description: "If given, the same as in the path."}
        name: {type: string}

    Role: {type: string, enum: [admin, gateway, viewer, producer, tenant]}
    Key:
      type: object
      required: [id, role, createdAt]
      properties:
        id: {type: string}
        key: {type: string, description: Only in the answer that creates it.}
        name: {type: string}
        role: {$ref: "#/components/schemas/Role"}
        tenant: {type: string}
        mode: {$ref: "#/components/schemas/Mode"}
        createdAt: {$ref: "#/components/schemas/Timestamp"}
    NewKey:
      type: object
      required: [role]
      properties:
        role: {$ref: "#/components/schemas/Role"}
        name: {type: string}
    NewTenantKey:
      type: object
      required: [mode]
      properties:
        mode: {$ref: "#/components/schemas/Mode"}
        name: {type: string}

    User:
      type: object
      properties:
        email: {type: string}
        name: {type: string}
    NewEvent:
      type: object
      required: [type, testMode, data]
      properties:
        id: {type: string, description: A UUIDv4.}
        type: {type: string, example: membership.created}
        testMode: {type: boolean}
        data: {$ref: "#/components/schemas/EventData"}
        createdAt: {$ref: "#/components/schemas/Timestamp"}
        scopes: {type: array, items: {type: string}}
        user: {$ref: "#/components/schemas/User"}
        orderingKey: {type: string}
    Accepted:
      type: object
      required: [id]
      properties:
        id: {type: string}
    BatchEvent:
      allOf:
        - $ref: "#/components/schemas/NewEvent"
        - type: object
          required: [tenant]
          properties:
            tenant: {type: string}
            idempotencyKey: {type: string}
    EventBatch:
      type: object
      required: [events]
      properties:
        events: {type: array, maxItems: 1000, items: {$ref: "#/components/schemas/BatchEvent"}}
    BatchResult:
      type: object
      properties:
        id: {type: string}
        error: {$ref: "#/components/schemas/Problem"}
    BatchResults:
      type: object
      required: [results]
      properties:
        results: {type: array, items: {$ref: "#/components/schemas/BatchResult"}}

    JSONSchema:
      description: A JSON Schema of an event's data, of draft 2020-12 unless its $schema names another.
      x-go-type: json.RawMessage
    EventTypeSettings:
      type: object
      properties:
        name: {type: string, description: Required unless the path has it., example: invoice.paid}
        description: {type: string}
        schema: {$ref: "#/components/schemas/JSONSchema"}
        example: {$ref: "#/components/schemas/EventData"}
        enforced: {type: boolean, description: Refuses an event that breaks the schema.}
    EventType:
      type: object
      required: [name, enforced, createdAt, updatedAt]
      properties:
        name: {type: string}
        description: {type: string}
        schema: {$ref: "#/components/schemas/JSONSchema"}
        example: {$ref: "#/components/schemas/EventData"}
        enforced: {type: boolean}
        createdAt: {$ref: "#/components/schemas/Timestamp"}
        updatedAt: {$ref: "#/components/schemas/Timestamp"}
    AuthType: {type: string, enum: [standardWebhooks, hmac, oauth2, mtls]}
    Auth:
      description: Which fields apply depends on the type. Secrets and private keys can never be read back.
      type: object
      required: [type]
      properties:
        type: {$ref: "#/components/schemas/AuthType"}
        secret: {type: string, description: Generated unless given.}
        algorithm: {type: string, description: "With standardWebhooks: hmac-sha256 (the default) or ed25519."}
        tokenUrl: {type: string}
        clientId: {type: string}
        clientSecret: {type: string}
        scope: {type: string}
        reuseToken: {type: boolean}
        certificate: {type: string, description: "A PEM chain. Without one, mtls uses the platform's certificate."}
        privateKey: {type: string}
    AuthInfo:
      description: What can be shown of a webhook's authentication.
      type: object
      required: [type]
      properties:
        type: {$ref: "#/components/schemas/AuthType"}
        algorithm: {type: string}
        publicKey: {type: string}
        previousExpiresAt: {$ref: "#/components/schemas/Timestamp"}
        tokenUrl: {type: string}
        clientId: {type: string}
        scope: {type: string}
        reuseToken: {type: boolean}
        platformCertificate: {type: boolean}
        certificate: {$ref: "#/components/schemas/CertificateInfo"}
        previousCertificate: {$ref: "#/components/schemas/CertificateInfo"}
        previousPlatformCertificate: {type: boolean, description: "The previous certificate is the platform's."}
    CertificateInfo:
      type: object
      required: [subject, fingerprint, expiresAt]
      properties:
        subject: {type: string}
        fingerprint: {type: string, description: "SHA-256, in hexadecimal."}
        expiresAt: {$ref: "#/components/schemas/Timestamp"}
    RetryPolicy:
      type: object
      properties:
        waits:
          description: Replaces the profile's schedule. Up to 100 waits of 1s to 24h, 7 days in all. An empty list means no retry.
          type: array
          items: {$ref: "#/components/schemas/Interval"}
        honorRetryAfter: {type: boolean}
    WebhookSettings:
      type: object
      properties:
        url: {type: string, maxLength: 2048}
        eventTypes: {type: array, items: {type: string}, description: "Exact types, `membership.*` or `*`."}
        name: {type: string}
        enabled: {type: boolean, default: true}
        profile: {type: string, description: "standard or enterprise; fixed at creation."}
        auth: {$ref: "#/components/schemas/Auth"}
        scopes: {type: array, items: {type: string}}
        timeout: {$ref: "#/components/schemas/Interval"}
        headers: {type: object, additionalProperties: {type: string}}
        retry: {$ref: "#/components/schemas/RetryPolicy"}
        maxConcurrency: {type: integer, default: 64}
        maxPerSecond: {type: number, format: double}
        checkUrl: {type: boolean}
        paused: {type: boolean}
        ordered: {type: boolean}
        filter: {type: string, description: A CEL expression that an event must pass., example: data.total > 100}
        disableOnGone: {type: boolean}
        disableAfter: {$ref: "#/components/schemas/Interval"}
    NewWebhook:
      description: Needs `url` and `eventTypes`. Only admin and gateway keys may give `id`, `createdAt` and `skipUrlCheck`.
      allOf:
        - $ref: "#/components/schemas/WebhookSettings"
        - type: object
          properties:
            id: {type: string}
            createdAt: {$ref: "#/components/schemas/Timestamp"}
            skipUrlCheck: {type: boolean}
    Webhook:
      type: object
      required: [id, tenant, url, eventTypes, enabled, testMode, profile, auth, timeout, maxConcurrency, checkUrl, paused,
        ordered, disableOnGone, createdAt, updatedAt]
      properties:
        id: {type: string}
        tenant: {type: string}
        url: {type: string}
        eventTypes: {type: array, items: {type: string}}
        name: {type: string}
        enabled: {type: boolean}
        testMode: {type: boolean}
        profile: {type: string}
        auth: {$ref: "#/components/schemas/AuthInfo"}
        secret: {type: string, description: "Only a generated one, and only in the answer that generates it."}
        scopes: {type: array, items: {type: string}}
        timeout: {$ref: "#/components/schemas/Interval"}
        headerNames: {type: array, items: {type: string}}
        retry: {$ref: "#/components/schemas/RetryPolicy"}
        maxConcurrency: {type: integer}
        maxPerSecond: {type: number, format: double}
        checkUrl: {type: boolean}
        paused: {type: boolean}
        ordered: {type: boolean}
        filter: {type: string, description: A CEL expression that an event must pass., example: data.total > 100}
        disableOnGone: {type: boolean}
        disableAfter: {$ref: "#/components/schemas/Interval"}
        health: {$ref: "#/components/schemas/Health"}
        createdAt: {$ref: "#/components/schemas/Timestamp"}
        updatedAt: {$ref: "#/components/schemas/Timestamp"}
    HealthStatus: {type: string, enum: [healthy, failing]}
    Health:
      type: object
      required: [status, backlog]
      properties:
        status: {$ref: "#/components/schemas/HealthStatus"}
        since: {$ref: "#/components/schemas/Timestamp"}
        lastError: {type: string}
        backlog: {type: integer, description: "Pending deliveries, counted up to 10,000."}
    Rotation:
      type: object
      properties:
        secret: {type: string}
        overlap: {$ref: "#/components/schemas/Interval"}
        certificate: {type: string}
        privateKey: {type: string}
    TestSend:
      type: object
      properties:
        eventType: {type: string, description: Sends the catalogue's example of this type. Only in test mode.}

    Event:
      type: object
      required: [id, tenant, testMode, type, createdAt, acceptedAt, cursor, data]
      properties:
        id: {type: string}
        tenant: {type: string}
        testMode: {type: boolean}
        type: {type: string}
        createdAt: {$ref: "#/components/schemas/Timestamp"}
        acceptedAt: {$ref: "#/components/schemas/Timestamp"}
        cursor: {type: string, description: Lists the events beyond this one.}
        data: {$ref: "#/components/schemas/EventData"}
        scopes: {type: array, items: {type: string}}
        user: {$ref: "#/components/schemas/User"}
        orderingKey: {type: string}
        traceId: {type: string}
        deliveries: {type: array, items: {$ref: "#/components/schemas/Delivery"}, description: Not in lists.}
        skipped: {type: array, items: {$ref: "#/components/schemas/Skipped"}, description: Not in lists.}
    SkipReason: {type: string, enum: ["off", createdLater, type, scope, filter]}
    Skipped:
      type: object
      required: [webhookId, reason, detail]
      properties:
        webhookId: {type: string}
        reason: {$ref: "#/components/schemas/SkipReason"}
        detail: {type: string}
    DeliveryStatus: {type: string, enum: [pending, succeeded, dead, cancelled]}
    Delivery:
      type: object
      required: [id, tenant, testMode, eventId, type, webhookId, status, acceptedAt, attemptCount]
      properties:
        id: {type: string}
        tenant: {type: string}
        testMode: {type: boolean}
        eventId: {type: string}
        type: {type: string}
        webhookId: {type: string}
        status: {$ref: "#/components/schemas/DeliveryStatus"}
        acceptedAt: {$ref: "#/components/schemas/Timestamp"}
        attemptCount: {type: integer, description: Since the last replay.}
        lastStatusCode: {type: integer}
        lastError: {$ref: "#/components/schemas/AttemptError"}
        nextAttemptAt: {$ref: "#/components/schemas/Timestamp"}
        attempts: {type: array, items: {$ref: "#/components/schemas/Attempt"}, description: "Oldest first. Not in lists."}
    AttemptError:
      type: object
      required: [kind, message]
      properties:
        kind: {type: string, description: "The class of failure: stable, for programs."}
        message: {type: string}
    Attempt:
      type: object
      required: [number, startedAt, durationMs, succeeded]
      properties:
        number: {type: integer, description: From 1 again after a replay.}
        replay: {type: integer, description: Which replay the attempt belongs to.}
        startedAt: {$ref: "#/components/schemas/Timestamp"}
        durationMs: {type: number, format: double}
        succeeded: {type: boolean}
        statusCode: {type: integer}
        error: {$ref: "#/components/schemas/AttemptError"}
        requestHeaders: {type: object, additionalProperties: {type: string}, description: Credentials are redacted.}
        response: {type: string, description: "Up to 4 KiB of the body, with bytes that are not text replaced."}
        certificate: {type: string, description: "With mtls, which one served: current or previous."}
        traceId: {type: string}
    AttemptNotice:
      type: object
      required: [deliveryId, tenant, testMode, eventId, type, webhookId, status, attempt]
      properties:
        deliveryId: {type: string}
        tenant: {type: string}
        testMode: {type: boolean}
        eventId: {type: string}
        type: {type: string}
        webhookId: {type: string}
        status: {$ref: "#/components/schemas/DeliveryStatus"}
        nextAttemptAt: {$ref: "#/components/schemas/Timestamp"}
        attempt: {$ref: "#/components/schemas/Attempt"}
    AttemptFeed:
      type: object
      required: [data, nextCursor]
      properties:
        data: {type: array, items: {$ref: "#/components/schemas/AttemptNotice"}}
        nextCursor: {type: string}
    DeliveryFilter:
      type: object
      properties:
        webhookId: {type: string}
        eventId: {type: string}
        status: {$ref: "#/components/schemas/DeliveryStatus"}
        type: {type: string}
        since: {$ref: "#/components/schemas/Timestamp"}
        until: {$ref: "#/components/schemas/Timestamp"}
    Cancelled:
      type: object
      required: [cancelled]
      properties:
        cancelled: {type: integer}

    WebhookReplay:
      type: object
      required: [since]
      properties:
        since: {$ref: "#/components/schemas/Timestamp"}
        until: {$ref: "#/components/schemas/Timestamp"}
        status: {$ref: "#/components/schemas/DeliveryStatus"}
    ReplayStatus: {type: string, enum: [running, done, stopped]}
    Replay:
      type: object
      required: [id, status, total, replayed, skipped, createdAt]
      properties:
        id: {type: string}
        status: {$ref: "#/components/schemas/ReplayStatus"}
        total: {type: integer, description: How many matched at the start.}
        replayed: {type: integer}
        skipped: {type: integer, description: "Those whose webhook is off or gone, or that still cannot be read."}
        createdAt: {$ref: "#/components/schemas/Timestamp"}
        finishedAt: {$ref: "#/components/schemas/Timestamp"}

    DeadLetterKind: {type: string, enum: [delivery, unreadable]}
    DeadLetter:
      type: object
      required: [id, kind, reason, acceptedAt, deadAt]
      properties:
        id: {type: string}
        kind: {$ref: "#/components/schemas/DeadLetterKind"}
        reason: {type: string}
        acceptedAt: {$ref: "#/components/schemas/Timestamp"}
        deadAt: {$ref: "#/components/schemas/Timestamp"}
        tenant: {type: string}
        testMode: {type: boolean}
        eventId: {type: string}
        type: {type: string}
        webhookId: {type: string}
        subject: {type: string}
        body: {type: string, format: byte, description: "The event's data or the unreadable message, in base64. Not in lists."}
        truncated: {type: boolean}
    DeadLetterFilter:
      type: object
      properties:
        id: {type: string}
        kind: {$ref: "#/components/schemas/DeadLetterKind"}
        tenant: {type: string}
        webhookId: {type: string}
        type: {type: string}
        since: {$ref: "#/components/schemas/Timestamp"}
        until: {$ref: "#/components/schemas/Timestamp"}

    NewPortalLink:
      description: A link lasts from 1s to 24h; by default, 1h.
      type: object
      properties:
        expiresIn: {$ref: "#/components/schemas/Interval"}
    PortalLink:
      type: object
      required: [url, expiresAt]
      properties:
        url: {type: string, description: "Whoever has it has the rights of a tenant's key, until it expires."}
        expiresAt: {$ref: "#/components/schemas/Timestamp"}

    SystemStatus:
      type: object
      required: [healthy, stages, storage, problems]
      properties:
        healthy: {type: boolean}
        stages: {type: array, items: {$ref: "#/components/schemas/Stage"}}
        storage: {type: array, items: {$ref: "#/components/schemas/StreamUsage"}}
        problems: {type: array, items: {$ref: "#/components/schemas/Diagnosis"}}
    Stage:
      type: object
      required: [name, healthy, replicas, lag]
      properties:
        name: {type: string, description: "fanout, dispatcher or history."}
        healthy: {type: boolean}
        replicas: {type: integer}
        lag: {$ref: "#/components/schemas/Interval"}
    StreamUsage:
      type: object
      required: [stream, messages, bytes]
      properties:
        stream: {type: string}
        messages: {type: integer, format: int64}
        bytes: {type: integer, format: int64}
        maxBytes: {type: integer, format: int64}
    Diagnosis:
      type: object
      required: [problem, advice]
      properties:
        problem: {type: string}
        advice: {type: string}
    AuditEntry:
      type: object
      required: [id, at, keyId, role, action, target]
      properties:
        id: {type: string}
        at: {$ref: "#/components/schemas/Timestamp"}
        keyId: {type: string}
        role: {type: string}
        actor: {type: string}
        action: {type: string, example: webhook.updated}
        target: {type: string}
        tenant: {type: string}
        detail: {type: string, description: "Such as the names of the fields that changed; never a secret."}

    TenantList:
      type: object
      required: [data, nextCursor]
      properties:
        data: {type: array, items: {$ref: "#/components/schemas/Tenant"}}
        nextCursor: {type: string, nullable: true}
    KeyList:
      type: object
      required: [data, nextCursor]
      properties:
        data: {type: array, items: {$ref: "#/components/schemas/Key"}}
        nextCursor: {type: string, nullable: true}
    EventTypeList:
      type: object
      required: [data, nextCursor]
      properties:
        data: {type: array, items: {$ref: "#/components/schemas/EventType"}}
        nextCursor: {type: string, nullable: true}
    WebhookList:
      type: object
      required: [data, nextCursor]
      properties:
        data: {type: array, items: {$ref: "#/components/schemas/Webhook"}}
        nextCursor: {type: string, nullable: true}
    EventList:
      type: object
      required: [data, nextCursor]
      properties:
        data: {type: array, items: {$ref: "#/components/schemas/Event"}}
        nextCursor: {type: string, nullable: true}
    DeliveryList:
      type: object
      required: [data, nextCursor]
      properties:
        data: {type: array, items: {$ref: "#/components/schemas/Delivery"}}
        nextCursor: {type: string, nullable: true}
    DeadLetterList:
      type: object
      required: [data, nextCursor]
      properties:
        data: {type: array, items: {$ref: "#/components/schemas/DeadLetter"}}
        nextCursor: {type: string, nullable: true}
    AuditList:
      type: object
      required: [data, nextCursor]
      properties:
        data: {type: array, items: {$ref: "#/components/schemas/AuditEntry"}}
        nextCursor: {type: string, nullable: true}
