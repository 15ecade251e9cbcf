// senders-types.d.ts - adds the senders of topics to the platform's types in types.d.ts.

declare namespace SB {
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
  interface Answers {
    ListSenders: Result & {
      Count: number;
      Sender: Sender[];
      Unanswered: { Node: string; Reason: string }[];
    };
    ForgetSenders: Answers["ListSenders"];
  }
}
