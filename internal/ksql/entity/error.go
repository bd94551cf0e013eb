package entity

import "fmt"

// Code is an error's code. Its first three digits are the HTTP status.
type Code int

// The codes.
const (
	BadRequest      Code = 40000
	BadStatement    Code = 40001
	QueryEndpoint   Code = 40002
	TooManyQueries  Code = 40003
	HTTP2Only       Code = 40004
	NotFound        Code = 40400
	NotAcceptable   Code = 40600
	Conflict        Code = 40900
	TooLarge        Code = 41300
	AssertionFailed Code = 41700
	ServerError     Code = 50000
	CatchUpTimeout  Code = 50301
	NotReady        Code = 50302
	ShuttingDown    Code = 50303
)

// CodeOf returns the general code of an HTTP status.
func CodeOf(status int) Code { return Code(status * 100) }

// Status returns the HTTP status that goes with c.
func (c Code) Status() int { return int(c) / 100 }

// Error is the body of a request that failed.
type Error struct {
	Tag     string `json:"@type"`
	Code    Code   `json:"error_code"`
	Message string `json:"message"`
	// StatementText is the statement that failed, and Entities the results of those before it.
	StatementText *string `json:"statementText,omitzero"`
	Entities      List    `json:"entities,omitzero"`
}

// maxMessageLength keeps an error short that quotes a huge request.
const maxMessageLength = 16_000

// Errorf returns an error that is about no statement in particular.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Tag: "generic_error", Code: code, Message: fmt.Sprintf("%.*s", maxMessageLength, fmt.Sprintf(format, args...))}
}

// In returns e as the error of a statement, which came after those that gave done.
func (e *Error) In(statement string, done List) *Error {
	return &Error{Tag: "statement_error", Code: e.Code, Message: e.Message, StatementText: &statement, Entities: append(List{}, done...)}
}

func (e *Error) Error() string { return e.Message }
