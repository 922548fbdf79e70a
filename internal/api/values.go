package api

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"coupond/issuance"
)

const (
	// maxObjectDepth is well within what SQL servers and clients' JSON libraries take.
	maxObjectDepth = 30
	// maxDigits is how many digits of a whole number a float64 always keeps.
	maxDigits = 15
)

// requestOptions say how a request's values are read, by the type of their field.
// Null is taken only by a type that can be absent. An error is the rule that the
// value breaks, worded to follow the field's name.
var requestOptions = json.JoinOptions(
	json.RejectUnknownMembers(true),
	json.WithUnmarshalers(json.JoinUnmarshalers(
		json.UnmarshalFromFunc(refuseNull[string]),
		json.UnmarshalFromFunc(refuseNull[bool]),
		json.UnmarshalFromFunc(refuseNull[issuance.Access]),
		json.UnmarshalFromFunc(readID),
		json.UnmarshalFunc(readWholeNumber),
		json.UnmarshalFunc(readOptionalNumber),
		json.UnmarshalFunc(readOptionalText),
		json.UnmarshalFunc(readObject),
	)),
)

// refuseNull leaves every other value to the library, which would read null as zero.
func refuseNull[T any](decoder *jsontext.Decoder, _ *T) error {
	if decoder.PeekKind() == 'n' {
		return errors.New("must be " + jsonKind(reflect.TypeFor[T]()))
	}
	return errors.ErrUnsupported
}

// requestID is a user or order ID in a body, where it may also be a whole number.
type requestID string

var plainDigits = regexp.MustCompile(`^-?[0-9]+$`)

// readID keeps a number's digits as they are. It refuses 1e21 and 1001.0, which have
// been through a float and may have lost some.
func readID(decoder *jsontext.Decoder, into *requestID) error {
	if decoder.PeekKind() == '"' {
		return errors.ErrUnsupported // leaves it to the library
	}
	value, err := decoder.ReadValue()
	if err != nil {
		return err
	}
	if !plainDigits.Match(value) {
		return errors.New("must be a string, or a whole number in plain digits")
	}
	*into = requestID(value)
	return nil
}

// quotedNumber does not match "1.000", which is a thousand in much of the world.
var quotedNumber = regexp.MustCompile(`^"(-?[0-9]+(?:\.00?)?)"$`)

// readWholeNumber also takes 5000.0 and 5e3, as languages without integers write them,
// and "5000", as forms do.
func readWholeNumber(value []byte, into *int64) error {
	if match := quotedNumber.FindSubmatch(value); match != nil {
		value = match[1]
	}
	n, err := strconv.ParseFloat(string(value), 64)
	if err != nil || n != math.Trunc(n) {
		return errors.New("must be a whole number")
	}
	if math.Abs(n) >= math.Pow10(maxDigits) {
		return fmt.Errorf("must be a whole number of at most %d digits", maxDigits)
	}
	*into = int64(n)
	return nil
}

// readOptionalNumber refuses 0, which would silently mean none.
func readOptionalNumber(value []byte, into *issuance.Number) error {
	if string(value) == "null" {
		*into = 0
		return nil
	}
	if err := readWholeNumber(value, (*int64)(into)); err != nil {
		return err
	}
	if *into == 0 {
		return errors.New("must be a whole number other than 0; null means none")
	}
	return nil
}

// readOptionalText refuses "", which would silently mean none.
func readOptionalText(value []byte, into *issuance.Text) error {
	if string(value) == `""` {
		return errors.New("must not be empty; null means none")
	}
	if json.Unmarshal(value, into) != nil {
		return errors.New("must be a string")
	}
	return nil
}

func readObject(value []byte, into *issuance.Object) error {
	if err := into.UnmarshalJSON(value); err != nil {
		return err
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value))
	for decoder.PeekKind() != jsontext.KindInvalid {
		if _, err := decoder.ReadToken(); err != nil {
			return err
		}
		if decoder.StackDepth() > maxObjectDepth {
			return fmt.Errorf("must be nested at most %d deep", maxObjectDepth)
		}
	}
	return nil
}
