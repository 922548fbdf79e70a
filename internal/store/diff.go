package store

import (
	"bytes"
	"encoding/json"

	"coupond/issuance"
)

// termChange is what history keeps of one edited term.
type termChange struct {
	From json.RawMessage `json:"from"`
	To   json.RawMessage `json:"to"`
}

// changedTerms returns the terms that differ, by their names in the API.
func changedTerms(before, after issuance.Terms) (issuance.Object, error) {
	from, err := termsByName(before)
	if err != nil {
		return "", err
	}
	to, err := termsByName(after)
	if err != nil {
		return "", err
	}
	changes := map[string]termChange{}
	for name := range from {
		if !bytes.Equal(from[name], to[name]) {
			changes[name] = termChange{From: from[name], To: to[name]}
		}
	}
	if len(changes) == 0 {
		return "", nil
	}
	object, err := json.Marshal(changes)
	return issuance.Object(object), err
}

func termsByName(terms issuance.Terms) (map[string]json.RawMessage, error) {
	object, err := json.Marshal(terms)
	if err != nil {
		return nil, err
	}
	var byName map[string]json.RawMessage
	err = json.Unmarshal(object, &byName)
	return byName, err
}
