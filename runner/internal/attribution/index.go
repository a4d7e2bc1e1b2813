package attribution

import (
	"bytes"
	"regexp"
	"slices"
	"sync"

	"example.com/contract-test/brokers"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/scenarios"
	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/payload"
)

// Probe is what can be recognised of a probe in the records that it causes.
type Probe struct {
	Token string
	// Name is the same for the copies of one probe.
	Name string
	// Number is the fresh number that stands in ids too small for the token, or "".
	Number  string
	Message brokers.Message
	// Value is the decoded payload, or nil.
	Value any
	// Body is an Avro or Protobuf payload without its frame, or nil.
	Body        []byte
	Correlation *contract.Location
	// Routes are the addresses of its operation's retry, dead-letter and reply routes.
	Routes []string
	// Alone is true when no other probe of its operation is under way. One that Claims gets what nothing else explains.
	Alone, Claims bool
}

type entry[T any] struct {
	Probe
	owner T
	// guessed counts, by address, the records without a token that were taken for its own.
	guessed map[string]int
	retired bool
}

// Index finds the owner of a record. It is safe for concurrent use.
type Index[T any] struct {
	Tokens *Tokens
	// exclusive is true on a broker that nobody else uses.
	exclusive bool
	// decode gives the value of a payload that was seen at an address, or nil.
	decode func(address string, data []byte) any
	// sends are addresses that any probe may cause records on.
	sends map[string]bool

	mutex   sync.Mutex
	byToken map[string]*entry[T]
	byPlace map[brokers.Place]*entry[T]
	byTrait map[string][]*entry[T]
	// latest is the last probe whose operation has a route at an address.
	latest map[string]*entry[T]
	// bodies holds, by address, the last probe with each Body that has no token in it.
	bodies map[string]map[string]*entry[T]
	// keepsToken marks addresses whose records were seen to keep the key or the headers.
	keepsToken map[string]bool
}

// NewIndex makes an empty Index.
func NewIndex[T any](exclusive bool, sends map[string]bool, decode func(address string, data []byte) any) *Index[T] {
	return &Index[T]{
		Tokens: NewTokens(), exclusive: exclusive, sends: sends, decode: decode,
		byToken: map[string]*entry[T]{}, byPlace: map[brokers.Place]*entry[T]{}, byTrait: map[string][]*entry[T]{},
		latest: map[string]*entry[T]{}, keepsToken: map[string]bool{}, bodies: map[string]map[string]*entry[T]{},
	}
}

// Add registers a probe before it is published.
func (x *Index[T]) Add(probe Probe, owner T) {
	added, traits := &entry[T]{Probe: probe, owner: owner}, traitsOfProbe(probe)
	x.mutex.Lock()
	defer x.mutex.Unlock()
	x.byToken[probe.Token] = added
	for _, trait := range traits {
		x.byTrait[trait] = append(x.byTrait[trait], added)
	}
	for _, address := range probe.Routes {
		x.latest[address] = added
		if len(probe.Body) >= shortestCopy && !Marked(probe.Body) {
			if x.bodies[address] == nil {
				x.bodies[address] = map[string]*entry[T]{}
			}
			x.bodies[address][string(probe.Body)] = added
		}
	}
}

// Published notes where a probe landed.
func (x *Index[T]) Published(token string, place brokers.Place) {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	if place.Position.Known() {
		x.byPlace[place] = x.byToken[token]
	}
}

// Retire gives a probe that was given up on no share in the records of its later copies.
func (x *Index[T]) Retire(token string) {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	if found := x.byToken[token]; found != nil {
		found.retired = true
	}
}

// Holders gives the owner of each token, in any form, that ends after the first old bytes of data.
func (x *Index[T]) Holders(data []byte, old int) (owners []T) {
	seen := map[string]bool{}
	for token := range x.Tokens.all(x.Tokens.forms, data, old) {
		x.mutex.Lock()
		if holder := x.byToken[token]; holder != nil && !seen[token] {
			owners, seen[token] = append(owners, holder.owner), true
		}
		x.mutex.Unlock()
	}
	return owners
}

// Owner gives the owner of a record and how it was recognised, or "" for a foreign record.
func (x *Index[T]) Owner(record brokers.Record) (owner T, by history.Attribution) {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	found, by := x.find(record)
	if found == nil {
		return owner, ""
	}
	return found.owner, by
}

// Holding is like Owner, but goes by the token alone.
func (x *Index[T]) Holding(record brokers.Record) (owner T, by history.Attribution) {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	if found, _ := x.byCarriers(record); found != nil {
		return found.owner, history.ByToken
	}
	return owner, ""
}

// byCarriers finds the probe whose token a record holds. Marked is true if it holds that of any run.
func (x *Index[T]) byCarriers(record brokers.Record) (found *entry[T], marked bool) {
	own, _ := record.Header(scenarios.TokenHeader)
	carriers := [][]byte{own, record.Key}
	// Headers that are another probe's do not outweigh both key and payload.
	if token := x.Tokens.Find(record.Key); token != "" && token != x.Tokens.Find(own) && token == x.Tokens.Find(record.Payload) {
		carriers = carriers[1:]
	}
	for _, header := range record.Headers {
		carriers = append(carriers, header.Value)
	}
	carriers = append(carriers, record.Payload)
	for i, data := range carriers {
		if found := x.byToken[x.Tokens.Find(data)]; found != nil {
			if i < len(carriers)-1 {
				x.keepsToken[record.Address] = true
			}
			return found, true
		}
	}
	return nil, slices.ContainsFunc(carriers, Marked)
}

func (x *Index[T]) find(record brokers.Record) (*entry[T], history.Attribution) {
	if found, marked := x.byCarriers(record); marked {
		return found, history.ByToken
	}
	if found := x.byOrigin(record.Message); found != nil {
		return found, history.ByOrigin
	}
	if found, by := x.byTraits(record); found != nil {
		return found, by
	}
	if latest := x.latest[record.Address]; x.exclusive && latest != nil && (latest.Alone || latest.Claims) && !x.keepsToken[record.Address] {
		return latest, history.ByTime
	}
	return nil, ""
}

// originHeader matches how Spring, SmallRye, Karafka, Kafka Connect and Streams name a record's origin.
var originHeader = regexp.MustCompile(`(?i)(?:original|source|dead-letter|errors)[._-](topic|partition|offset)$`)

func (x *Index[T]) byOrigin(message brokers.Message) *entry[T] {
	var origin brokers.Place
	// Going backwards leaves the first hop's, where each hop adds its own.
	for _, header := range slices.Backward(message.Headers) {
		part := originHeader.FindStringSubmatch(header.Name)
		if part == nil {
			continue
		}
		number, isNumber := payload.HeaderInteger(header.Value)
		if !isNumber {
			number = -1
		}
		switch part[1][0] {
		case 't', 'T':
			origin.Address = string(header.Value)
		case 'p', 'P':
			origin.Partition = int32(number)
		default:
			origin.Position = brokers.PositionAt(number)
		}
	}
	return x.byPlace[origin]
}

// byTraits gives the latest probe that a record with no token resembles.
func (x *Index[T]) byTraits(record brokers.Record) (*entry[T], history.Attribution) {
	value := x.decode(record.Address, record.Payload)
	traits := traitsOfRecord(record.Message, value)
	for _, by := range []history.Attribution{history.ByCorrelation, history.ByCopy, history.ByID} {
		for _, trait := range traits[by] {
			for _, candidate := range slices.Backward(x.byTrait[trait]) {
				reaches := x.sends[record.Address] || slices.Contains(candidate.Routes, record.Address)
				if reaches && (by != history.ByID || idsAgree(candidate.Value, value)) && (x.exclusive || !otherCorrelation(candidate.Probe, record.Message)) {
					if by == history.ByCopy && x.exclusive && len(x.byTrait[trait]) == 1 {
						by = history.BySoleCopy
					}
					return shareOut(x.byTrait[trait], candidate, record.Address), by
				}
			}
		}
	}
	if found := x.byBody(record); value == nil && found != nil {
		return shareOut(x.byTrait[bytesTrait(found.Message.Payload)], found, record.Address), history.ByCopy
	}
	return nil, ""
}

// shareOut gives a record that fits several copies of a probe to the one that has had the fewest, the earliest
// first. Copies that went right then each get their share. A probe that was sent alone has no copies.
func shareOut[T any](alike []*entry[T], latest *entry[T], address string) *entry[T] {
	chosen := latest
	for _, other := range slices.Backward(alike) {
		if other.Name == latest.Name && !latest.Alone && !other.retired && other.guessed[address] <= chosen.guessed[address] {
			chosen = other
		}
	}
	if chosen.guessed == nil {
		chosen.guessed = map[string]int{}
	}
	chosen.guessed[address]++
	return chosen
}

// byBody finds a probe inside a record whose schema we do not have: Avro and Protobuf hold both
// bytes and a nested message as they are. The longest wins, since one body may start another.
func (x *Index[T]) byBody(record brokers.Record) (found *entry[T]) {
	for _, candidate := range x.bodies[record.Address] {
		if bytes.Contains(record.Payload, candidate.Body) && (found == nil || len(candidate.Body) > len(found.Body)) &&
			(x.exclusive || !otherCorrelation(candidate.Probe, record.Message)) {
			found = candidate
		}
	}
	return found
}

// otherCorrelation reports whether a record that looks like the probe says that it is someone else's.
func otherCorrelation(probe Probe, record brokers.Message) bool {
	if probe.Correlation == nil || probe.Correlation.Part != contract.InHeader {
		return false
	}
	sent, _ := probe.Message.Header(probe.Correlation.Path[0])
	got, found := record.Header(probe.Correlation.Path[0])
	return found && !bytes.Equal(got, sent)
}
