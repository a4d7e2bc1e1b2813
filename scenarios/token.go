package scenarios

// A token is a UUID, since that fits most schemas of an id. All tokens start with TokenMark, so the
// records of another run can be told from those that carry no token.
const (
	TokenMark = "c7e57e57-"
	// Placeholder stands in a plan where each trial puts its token.
	Placeholder = TokenMark + "0a0a-4a0a-8a0a-0a0a0a0a0a0a"
	// NumberPlaceholder stands for a fresh nine-digit number, in ids that cannot hold a UUID.
	NumberPlaceholder = "197357019"
	// TokenName is how a probe or a hook asks for the token, and TokenVariable where a command finds it.
	TokenName     = "{token}"
	TokenVariable = "CONTRACT_TEST_TOKEN"
	// TokenHeader is the extra header that carries the token.
	TokenHeader = "contract-test-token"
)
