// The parts of wsdl/platform.wsdl that the console reads, as contract.js decodes them; and the
// descriptions that src/node/descriptions.c writes.

declare namespace SB {
  interface Result {
    Node: string;
    Hint: string[];
  }
  interface Stamp {
    Epoch: string;
    Counter: number;
  }
  interface Entity {
    Name: string;
    Stamp: Stamp;
  }
  interface Acl {
    Entry: string[];
  }
  interface Tokens {
    TokenInfo: { Id: string; Expires?: string }[];
    LifetimeSeconds: number;
  }

  interface Rule {
    Name: string;
    Where?: string;
    XPath?: string;
    Priority?: string;
    Keep: { Tier: string[] };
    Parse?: string;
    Mask?: { Entry: string[] };
    Hash?: boolean;
    Set?: { Entry: string[] };
    Route?: string;
    Throttle?: string;
    By?: string;
    MarkRepeats?: boolean;
    Drop?: boolean;
  }
  interface RuleStatus {
    Topic: string;
    Name: string;
    Matches: number;
    Failures: number;
    BytesSaved: number;
  }
  interface SampleValue {
    Name: string;
    Value: string;
  }
  interface SampleEvent {
    Path: string;
    Priority: string;
    Payload: string;
    Attribute: SampleValue[];
    Field: SampleValue[];
  }
  interface Sample {
    Outcome: string;
    Refusal?: string;
    Matched: string[];
    Failed: string[];
    Before: SampleEvent;
    After?: SampleEvent;
  }
  interface Explanation extends Result {
    AclReason: string;
    Refusal?: string;
    Priority?: string;
    Tier?: string;
    TierReason?: string;
    Copy: string[];
    RoutedTo?: string;
    DroppedBy?: string;
    Rule: { Name: string; Topic?: string; Matches: string; Condition: string; Effect: string }[];
    Link: { From: string; To: string; Crosses: string; Subscription: string[] }[];
    Subscription: { Name: string; Gets: string; Home: string; Tier: string; Reason: string }[];
    Sample: Sample[];
    RuleCounts: RuleStatus[];
  }
  interface Difference {
    Action: string;
    Kind: string;
    Name: string;
    Field: { Name: string; Before?: string; After?: string }[];
  }
  interface Topic extends Entity {
    Tier: string;
    Publishers: Acl;
    Subscribers: Acl;
    RetentionSeconds: number;
    QuotaBytes: number;
    Subscription: string[];
    Status?: TopicStatus;
    Weight: number;
    Rule: Rule[];
    Hold: string[];
    SchemaBytes: number;
    Schema?: string;
  }
  interface Subscription extends Entity {
    Expression: string;
    Url?: string;
    Format: string;
    Tier: string;
    OnFull: string;
    Batch: number;
    Owner: string;
    Home: string;
    HeaderName: string[];
    Status?: Queue;
    Draining?: boolean;
    Where?: string;
    XPath?: string;
    Option: { Name: string; Value: string }[];
  }
  interface Principal extends Entity {
    Role: string;
    Certificates: Acl;
    Person?: string;
    Tokens?: Tokens;
  }
  interface JoinToken extends Entity {
    Parent?: string;
    Groups?: Acl;
    Uses: number;
    Used: number;
    Tokens?: Tokens;
  }
  interface Service extends Entity {
    Action: { Name: string; Url?: string }[];
    Callers: Acl;
    HeaderName: string[];
    RelayNode?: string;
    TimeoutSeconds: number;
  }
  interface CallFigures {
    Calls: number;
    Faults: number;
    Failures: number;
    Refusals: number;
    MedianMicroseconds: number;
    P99Microseconds: number;
  }
  interface ServiceStatus {
    Name: string;
    Figures: CallFigures;
    InFlight: number;
    LostRecords: number;
    RecordError: string;
    Endpoint: { Name: string; Up: boolean; Figures: CallFigures; LastError: string }[];
  }
  interface TestStep {
    Name: string;
    Passed: boolean;
    Detail: string;
  }
  interface Source extends Entity {
    Path: string;
    Home: string;
    Publisher: string;
    Priority: string;
    Url?: string;
    Mode?: string;
    Protocol?: string;
    Auth?: string;
    Username?: string;
    Topics?: string;
    Callback?: string;
    LeaseSeconds?: number;
    Status?: Inlet;
    Ca?: string;
  }
  interface TreeNode extends Entity {
    Parent?: string;
    Fallback?: string;
    AttachedTo?: string;
    Groups?: { Entry: string[] };
    Inherited: string[];
    Trusted: boolean;
    Label: string[];
    Setting: string[];
    Refusal?: string;
    Tokens?: Tokens;
  }

  interface NodeProblem {
    Kind: string;
    Subject?: string;
    Critical: boolean;
    Cause: string;
    Remedy: string;
    Fixes?: string;
  }
  interface NodeStatus {
    Name: string;
    State: string;
    LastHeard?: string;
    Version?: string;
    Protocol?: number;
    Backlog?: number;
    Waiting?: number;
    Stale?: number;
    DiskUsedBytes?: number;
    DiskLimitBytes?: number;
    Expires?: string;
    Expiring?: string;
    Problem: NodeProblem[];
  }

  interface Group extends Entity {
    Fallback?: string;
    Setting: string[];
    Member: string[];
    RolledBackAt: string[];
  }

  interface TierUse {
    Tier: string;
    Events: number;
    Bytes: number;
  }
  interface TopicStatus {
    Name: string;
    Accepted: number;
    Unmatched: number;
    Refused: number;
    UsedBytes: number;
    QuotaBytes: number;
    Tier: TierUse[];
    Dropped?: number;
    Throttled?: number;
    Routed?: number;
    Summaries?: number;
    Rule: RuleStatus[];
  }
  /** A SubscriptionStatus, which links have too. */
  interface Queue {
    Name: string;
    State: string;
    Delivered: number;
    Filtered: number;
    Queued: number;
    Dropped: number;
    DeadLetters: number;
    Reason?: string;
    LastError?: string;
    Fallback?: number;
    UrlInUse?: string;
    Reported?: { State: string; Detail?: string };
    EventsPerHour?: number;
    OldestSeconds?: number;
  }
  interface Share {
    Tier: string;
    Topic?: string;
    Priority?: string;
    Share: number;
    Used: number;
    Arriving: number;
    BacklogBytes: number;
    OldestSeconds: number;
  }
  interface Meter {
    Link?: string;
    Budget: number;
    Used: number;
    ChannelShare: Share[];
  }
  interface Contact {
    Connected: boolean;
    LastHeard?: string;
    Trouble?: string;
  }
  interface Link {
    Contact: Contact;
    Queue: Queue;
    SentBytes: number;
    Custody?: { Unconfirmed: number; Resent: number; Evicted: number };
    Fallback?: boolean;
  }
  interface Inlet {
    Kind: string;
    Name: string;
    Path: string;
    State: string;
    Error?: string;
    Accepted: number;
    Dropped: number;
    Policy: string[];
  }
  interface Status extends Result {
    Version: string;
    Database: string;
    Stamp: Stamp;
    UptimeSeconds: number;
    DiskUsedBytes: number;
    DiskLimitBytes: number;
    Tier: (TierUse & { Available: boolean; Error?: string })[];
    Topic: TopicStatus[];
    Subscription: Queue[];
    Link: Link[];
    Setting: string[];
    Orphan: string[];
    Meter: Meter[];
    Inlet: Inlet[];
    ServiceStatus: ServiceStatus[];
  }

  interface Cell {
    Child: string;
    Stamp?: Stamp;
    Stale: boolean;
  }
  interface Row extends Entity {
    Kind: string;
    Deleted: boolean;
    Orphan: boolean;
    Cell: Cell[];
    Unable: { Node: string; Reason: string }[];
  }
  interface Column {
    Name: string;
    Reported: boolean;
    Contact: Contact;
    Held: number;
    Stale: number;
  }
  interface Matrix extends Result {
    Child: Column[];
    Row: Row[];
    Silent: NodeStatus[];
    Count: number;
  }

  /** Payload is base64. */
  interface Event {
    Id: string;
    Path: string;
    Time: string;
    Priority: string;
    Publisher: string;
    Type: string;
    Payload: string;
    Occurred?: string;
    Fields?: string;
    CloudEvent?: string;
  }
  interface SearchGap {
    Name: string;
    Kind: string;
    Reason: string;
  }
  interface SearchCount {
    Value: string;
    Events: number;
  }
  interface SearchPage {
    Done: boolean;
    Matched: number;
    Scanned: number;
    Total: number;
    Gap: SearchGap[];
    Event: Event[];
    Count: SearchCount[];
  }
  interface DeadLetter {
    Event: Event;
    FailedAt: string;
    Status: number;
    Reason: string;
  }
  interface Sender {
    Topic: string;
    Name: string;
    Node: string;
    Address: string;
    State: string;
    LastHeard: string;
    Events: number;
    EventsPerHour: number;
    SkewSeconds?: number;
  }
  interface NodeResult extends Result {
    TreeNode: TreeNode;
    Token?: string;
    ParentUrl?: string;
    Authority?: string;
    JoinCommand?: string;
  }

  /** By the word that names each kind in its operations. */
  interface Entities {
    Topic: Topic;
    Subscription: Subscription;
    Principal: Principal;
    Service: Service;
    Source: Source;
    Node: TreeNode;
    JoinToken: JoinToken;
    Group: Group;
  }
  type Kind =
    | "topic"
    | "rule"
    | "subscription"
    | "principal"
    | "service"
    | "node"
    | "join-token"
    | "source"
    | "group";
  /** The SB_FIELD_ flags of routing/model/field.h that a form needs. */
  type Trait =
    | "given"
    | "shown"
    | "required"
    | "optional"
    | "secret"
    | "url"
    | "node"
    | "acl"
    | "home"
    | "code"
    | "verbatim"
    | "file"
    | "advanced"
    | "only-for-creation"
    | "may-be-off";
  interface FieldDescription {
    name: string;
    /** In a request and a response; and that of each item, if it wraps a list. */
    element: string;
    item?: string;
    type:
      | "text"
      | "choice"
      | "boolean"
      | "number"
      | "size"
      | "duration"
      | "list"
      | "record"
      | "records";
    traits: Trait[];
    choices: string[];
    /** It is only for a source whose URL has one of these schemes, with spaces between them. */
    schemes?: string;
    /** As a person would type it, or in words. Empty if there is none. */
    default: string;
    help: string;
    label?: string;
    example?: string;
  }
  interface OptionDescription {
    name: string;
    help: string;
    choices: string[];
    file: boolean;
    template: boolean;
  }
  /** A transport or a format, with its own help and default for each option that it takes. */
  interface OutputPart {
    options: Record<string, { help: string; default: string }>;
  }
  /** One scheme of listeners' URLs, with its input and the setting that lists them. */
  interface ListenerDescription extends OutputPart {
    scheme: string;
    input: string;
    setting: string;
    hasPath: boolean;
  }
  interface Descriptions {
    listeners: ListenerDescription[];
    entities: Record<Kind, FieldDescription[]>;
    transports: (OutputPart & { schemes: string[]; ownFormat?: string; takesHeaders: boolean })[];
    formats: (OutputPart & { name: string; help: string; mainOption?: string })[];
    options: OptionDescription[];
    urlHelp: string;
    settings: { name: string; valueName: string; help: string; common: boolean }[];
  }

  /** What each operation answers. */
  interface HistoryPeriod {
    Start: string;
    Events: number;
    Failed: number;
    Backlog: number;
    Healthy: boolean;
  }
  interface Answers {
    [operation: string]: Result;
    GetHistory: Result & { PeriodSeconds: number; Period: HistoryPeriod[] };
    GetCaller: Result & { Principal: Principal };
    GetSummary: Status;
    GetStatus: Status;
    Explain: Explanation;
    ExportConfiguration: Result & { Document: string; SecretFile: string[] };
    ApplyConfiguration: Result & { Difference: Difference[]; Mistake: string[] };
    PurgeTopic: Result & { Count: number };
    DropOrphans: Result & { Count: number };
    GetMatrix: Matrix;
    ListTopics: Result & { Topic: Topic[] };
    GetTopic: Result & { Topic: Topic };
    ListSubscriptions: Result & { Subscription: Subscription[] };
    GetSubscription: Result & { Subscription: Subscription };
    TestSubscription: Result & {
      Step: TestStep[];
      Advice?: string;
    };
    TestDestination: Answers["TestSubscription"];
    GetTemplate: Result & { Template?: string };
    ListPrincipals: Result & { Principal: Principal[] };
    CreatePrincipal: Result & { Principal: Principal; Token: string };
    ReplaceToken: Result & { Principal: Principal; Token: string };
    ListServices: Result & { Service: Service[] };
    TestService: Result & {
      Node: string;
      Endpoint: { Name: string; Step: TestStep[]; Advice?: string }[];
      OtherNode: string[];
    };
    GetService: Result & { Service: Service };
    CreateSource: Result & { Source: Source; PublishPath?: string; HomeUrl?: string };
    ReplaceSourceSecret: Answers["CreateSource"];
    ListSources: Result & { Source: Source[] };
    GetSource: Result & { Source: Source };
    ListJoinTokens: Result & { JoinToken: JoinToken[]; AuthorityPem?: string };
    CreateJoinToken: Result & { Token: string; JoinCommand: string };
    ListNodes: Result & { TreeNode: TreeNode[]; NodeStatus: NodeStatus[] };
    ListGroups: Result & { Group: Group[] };
    GetNode: NodeResult;
    AddNode: NodeResult;
    ReplaceNodeToken: NodeResult;
    ListDeadLetters: Result & { Count: number; DeadLetter: DeadLetter[]; Position?: string };
    RetryDeadLetters: Result & { Count: number };
    DropDeadLetters: Result & { Count: number };
    ListSenders: Result & {
      Count: number;
      Sender: Sender[];
      Unanswered: { Node: string; Reason: string }[];
    };
    ForgetSenders: Answers["ListSenders"];
    GetReplay: Result & {
      Owner: string;
      State: string;
      Reason?: string;
      Since?: string;
      Until?: string;
      Started?: string;
      Left: number;
      Part: { Node: string; State: string; Fetched: number; Reached?: string; Reason?: string }[];
    };
    StartSearch: Result & { Search: string };
    ReadSearch: Result & SearchPage;
    OpenTail: Result & { Tail: string };
    ReadTail: Result & { Dropped: number; Event: Event[] };
  }
}
