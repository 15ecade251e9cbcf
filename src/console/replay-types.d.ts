// replay-types.d.ts - adds the progress of a replay to the platform's types in types.d.ts.

declare namespace SB {
  interface Answers {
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
  }
}
